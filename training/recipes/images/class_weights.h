#pragma once

#include <string>
#include <vector>

#include "inspan/image_folder.h"

namespace inspan {

// A weight for each class from the value of --class-weights, or none for "none". Their mean over
// `training` is 1, so the loss keeps its scale and does not depend on how a batch is divided.
std::vector<double> class_weights_for(const std::string& option, const ImageFolder& training);

}  // namespace inspan

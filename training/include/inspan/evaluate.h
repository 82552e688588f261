#pragma once

#include <functional>
#include <map>
#include <string>

#include "inspan/loader.h"

namespace inspan {

using Metrics = std::map<std::string, double>;
// A batch's means by name, each a tensor of one element. The names are the same for every batch.
using Measure = std::function<std::map<std::string, at::Tensor>(const Batch&)>;

// The means over the whole dataset, on every rank, with `module` in evaluation mode and without
// gradients. A collective of the loader's world. The loader has to be one for evaluation.
Metrics evaluate(torch::nn::Module& module, Loader& loader, const Measure& measure);

}  // namespace inspan

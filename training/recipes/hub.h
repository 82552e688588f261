#pragma once

#include <string>

#include "state/files.h"

namespace inspan {

// Whether it reads as a model on the Hugging Face Hub, such as timm/resnet18.a1_in1k, and is no
// path here.
bool is_hub_name(const std::string& source);

// `source` is the file itself, a folder that holds `file`, or a hub name. A hub model's file comes
// from the standard cache, and the `hf` client is started only if it is not there.
Path find_model_file(const std::string& source, const std::string& file);

}  // namespace inspan

#pragma once

#include <string>

#include "base/yaml/yaml.h"

namespace inspan {

// `name` is the file's, for errors.
YamlNode parse_yaml(const std::string& text, const std::string& name);

}  // namespace inspan

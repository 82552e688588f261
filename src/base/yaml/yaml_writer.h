#pragma once

#include <string>

#include "base/yaml/yaml.h"

namespace inspan {

// Numbers are spelt so that PyYAML reads them as numbers, to which 1e-05 is text.
YamlNode to_yaml_node(const Json& value);

// Each value keeps its spelling, its quotes and its tag. Aliases are written out.
std::string write_yaml(const YamlNode& root);
std::string write_json(const YamlNode& root);

}  // namespace inspan

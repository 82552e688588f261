#pragma once

#include <vector>

#include "base/error.h"
#include "base/yaml/yaml.h"
#include "tuning/search/declaration.h"

namespace inspan {

// Reads a sweep's "parameters". `note` hears of what is searched only approximately as it is
// written.
std::vector<Declaration> read_parameters(const YamlFile& file, const YamlNode& parameters,
                                         const Notify& note, bool is_grid);

}  // namespace inspan

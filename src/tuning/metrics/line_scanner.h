#pragma once

#include <string_view>
#include <vector>

#include "tuning/metrics/field.h"

namespace inspan {

// One scanner serves prose, key=value pairs, JSON and Python's dicts, which scripts mix freely.
// `line` has no terminal escapes.
std::vector<Field> scan_line(std::string_view line);

}  // namespace inspan

#pragma once

#include <string>
#include <string_view>

#include "search/space.h"

namespace inspan {

// Whether `text` is meant as a range such as "uniform(0,1)", even if it is misspelt or unfinished.
bool is_range_expression(std::string_view text);

// Throws a UsageError that names the parameter and the fault.
Parameter parse_range_expression(std::string name, std::string_view text);

}  // namespace inspan

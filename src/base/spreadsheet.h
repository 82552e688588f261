#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace inspan {

// One line of a CSV file. Text stays text in a spreadsheet, and is never taken for a formula.
std::string csv_line(const std::vector<Json>& values);

}  // namespace inspan

#pragma once

#include <string>

#include "tuning/study/catalog.h"

namespace inspan {

// One HTML page that loads nothing. `results` has the curves, and `repeats` are the studies that
// have repeated its trials.
std::string report_page(const StudyResults& results, std::span<const StudyResults> repeats);

}  // namespace inspan

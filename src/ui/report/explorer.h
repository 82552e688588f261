#pragma once

#include <string>

#include "tuning/study/catalog.h"

namespace inspan {

// Parallel coordinates, a filter and the table of all trials, as HTML that page_script.h brings to
// life. Empty without trials.
std::string trial_explorer(const StudyResults& results);

}  // namespace inspan

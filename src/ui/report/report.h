#pragma once

#include <string>

#include "tuning/study/catalog.h"

namespace inspan {

// One HTML page that loads nothing and runs no script. `results` has the curves.
std::string report_page(const StudyResults& results);

}  // namespace inspan

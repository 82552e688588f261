#pragma once

#include <string>

#include "tuning/study/catalog.h"

// The charts of a report, as HTML. Each is empty if the study has nothing to show in it.
namespace inspan {

std::string history_chart(const StudyResults& results);
std::string curves_chart(const StudyResults& results);
std::string parameter_charts(const StudyResults& results);
std::string importance_chart(const StudyResults& results);

}  // namespace inspan

#pragma once

#include <string>

#include "tuning/study/catalog.h"

// The charts of a report, as HTML. Each is empty if the study has nothing to show in it.
namespace inspan {

std::string history_chart(const StudyResults& results);
std::string curves_chart(const StudyResults& results);
std::string parameter_charts(const StudyResults& results);

struct ImportanceChart {
  std::string svg;
  std::string remark;  // what it shows and how far it can be trusted, or why there is none
};
ImportanceChart importance_chart(const StudyResults& results);

}  // namespace inspan

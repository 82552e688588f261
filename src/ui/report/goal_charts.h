#pragma once

#include <string>

#include "tuning/study/repeats.h"

// The charts of what a search was after, as HTML. Each is empty if there is nothing to show in it.
namespace inspan {

// One for each pair of objectives.
std::string pareto_charts(const StudyResults& results);
// Each other metric against the result.
std::string metric_charts(const StudyResults& results);
std::string device_time_chart(const StudyResults& results);
std::string repeats_chart(const Repeats& repeats);

}  // namespace inspan

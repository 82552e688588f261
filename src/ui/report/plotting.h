#pragma once

#include <map>
#include <string>
#include <vector>

#include "tuning/study/catalog.h"
#include "ui/report/chart.h"

// What the report's charts share: which trials they draw, and on which axes.
namespace inspan {

inline constexpr double full_width = 960;
inline constexpr double row_height = 20;
inline constexpr double margins = 66;

// The best, and an even spread of the others, so that a long study stays a small page. The best
// come last, to be drawn on top.
std::vector<const Trial*> sample_of(const StudyResults& results, std::size_t most);

// The best trial, or with several objectives the Pareto set, has a style of its own.
class TrialStyles {
 public:
  explicit TrialStyles(const StudyResults& results);
  std::string of(const Trial& trial) const;

 private:
  std::vector<const Trial*> best_;  // sorted
};

std::string hint_for(const Trial& trial);

// A diverged run would flatten all others, so the axis ends before the worst outliers.
Axis result_axis(const Objective& objective, std::vector<double> values);
Axis result_axis(const StudyResults& results, std::size_t objective = 0);
// A failure is drawn at the worst edge.
double height_of(const Trial& trial, const StudyResults& results);
// NaN if it has none.
double objective_value(const Trial& trial, std::size_t objective);

// One parameter's values in all trials, although its range or choices may differ between them.
struct Column {
  Parameter hull;
  std::map<const Trial*, double> values;
};
// Without those that never change.
std::vector<Column> columns_of(const StudyResults& results);
Axis axis_of(const Parameter& hull);

// The trials' other metrics, in the order in which they first appear.
std::vector<std::string> metric_names(const StudyResults& results);
// A word and its seconds, for an axis that reaches so far.
std::pair<const char*, double> time_unit_for(double seconds);

}  // namespace inspan

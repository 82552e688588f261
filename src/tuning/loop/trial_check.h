#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuning/loop/search_options.h"

namespace inspan {

struct SeenSource {
  std::string id;
  MetricValues values;  // the last of each name
};

// What one trial has shown up to its first values.
struct TrialCheck {
  std::vector<std::string> command;
  Settings settings;
  std::vector<SeenSource> seen;  // the best source first, and only those with something
  std::string source;            // the id of the metric's, or empty
  std::optional<CurvePoint> value;
  std::vector<std::string> warnings;
  std::string failure;  // why there is no value, or how the trial failed after it
  std::string output;   // its last lines
  int stop_signal = 0;
};

// Runs one trial until it has given its metric, in a folder that is removed afterwards.
TrialCheck check_trial(const SearchOptions& options, const Pool& pool, const Notify& note);

}  // namespace inspan

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/units.h"
#include "search/space.h"

namespace inspan {

enum class TrialState : std::uint8_t { running, complete, pruned, fail, waiting };

// As Optuna spells it: "RUNNING".
std::string_view to_string(TrialState state);

// Names and values, in the order in which they were printed.
using Metrics = std::vector<std::pair<std::string, double>>;

struct CurvePoint {
  std::int64_t step = 0;
  double value = 0;
};

struct Trial {
  std::int64_t id = 0;
  std::int64_t number = 0;
  TrialState state = TrialState::running;
  // Absent for a trial that Optuna ran outside our space, or with only part of it.
  std::optional<Point> point;
  std::optional<double> value;
  Metrics metrics;  // those printed beside the objective
  std::string failure;
  bool left_out = false;  // of the total, as one of the first few that all failed
  std::string worker;     // empty if Optuna itself ran it
  std::string devices;    // "0,1"
  std::string reproduce;  // the command line that runs it again
  std::optional<Seconds> duration;

  bool is_finished() const { return state != TrialState::running && state != TrialState::waiting; }
};

}  // namespace inspan

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "tuning/search/trace.h"

namespace inspan {

// What a trial has cost, over all the times that it was started.
struct Cost {
  std::size_t reports = 0;  // with those that it made twice
  double seconds = 0;       // of device time
  double start_up = 0;      // of those, in one start
  std::size_t starts = 1;
};

// A trial as samplers and schedulers see it.
struct Outcome {
  enum class Kind : std::uint8_t {
    running,
    complete,
    pruned,
    paused,
    failed,
    ignored,  // tried, but it says nothing about the objective
  };
  Kind kind = Kind::running;
  // The last one of each objective, or none. Lower is better, whatever its direction. Unless the
  // trial is complete, one that it has not given is NaN.
  std::vector<double> losses;
  // How far it is past each constraint. It meets those that are 0 or less.
  std::vector<double> excesses;
  Trace trace;  // of the first objective; may be empty where nothing is pruned
  // The side metrics at each mark of the trace. Those are the other objectives, and then the
  // excesses.
  std::vector<std::vector<float>> sides;
  Cost cost;
  bool is_guess = false;      // the user has named its configuration
  bool is_elsewhere = false;  // only another worker can resume it

  // That of the first objective.
  double loss() const { return losses.empty() || std::isnan(losses[0]) ? INFINITY : losses[0]; }
  bool is_cut_short() const { return kind == Kind::pruned || kind == Kind::paused; }
  bool is_result() const { return kind == Kind::complete || is_cut_short(); }
  bool is_feasible() const {
    return std::ranges::none_of(excesses, [](double excess) { return excess > 0; });
  }
  bool ties_with(const Outcome& other) const {
    return kind == other.kind && loss() == other.loss();
  }

  std::size_t more_objectives() const { return losses.empty() ? 0 : losses.size() - 1; }
  std::size_t side_count() const { return more_objectives() + excesses.size(); }
  // For a trial that has not reached its end: sets those that are NaN or missing.
  void fill_in_sides(std::span<const double> values) {
    excesses.resize(
        std::max(excesses.size(), values.size() - std::min(values.size(), more_objectives())), NAN);
    for (std::size_t metric = 0; metric < values.size(); ++metric) {
      double& own =
          metric < more_objectives() ? losses[metric + 1] : excesses[metric - more_objectives()];
      if (std::isnan(own)) own = values[metric];
    }
  }
  void take_last_sides() {
    if (!sides.empty())
      fill_in_sides(std::vector<double>(sides.back().begin(), sides.back().end()));
  }
  // The last value of a side metric, or NaN.
  double side(std::size_t metric) const {
    if (metric >= side_count()) return NAN;
    return metric < more_objectives() ? losses[metric + 1] : excesses[metric - more_objectives()];
  }
};

using Outcomes = std::span<const Outcome* const>;

}  // namespace inspan

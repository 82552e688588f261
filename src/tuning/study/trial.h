#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.h"
#include "base/units.h"
#include "tuning/search/space.h"
#include "tuning/study/trial_progress.h"

namespace inspan {

enum class TrialState : std::uint8_t { running, complete, pruned, fail, waiting };

// As Optuna spells it: "RUNNING".
std::string_view to_string(TrialState state);
// A word that we do not know is a failure.
TrialState parse_trial_state(std::string_view word);

// Names and values, in the order in which they were printed.
using MetricValues = std::vector<std::pair<std::string, double>>;

// The numbers in "0,1".
std::vector<std::int64_t> device_indices_in(std::string_view devices);

struct CurvePoint {
  std::int64_t step = 0;
  double value = 0;
};

// The user's code as a trial ran it. All is empty if that is not known.
struct TrialCode {
  std::string version;      // see code_version.h
  std::string snapshot;     // the folder that it ran in, under --snapshot
  bool was_edited = false;  // while the trial ran, so it may have read the next version
};

struct Trial {
  std::int64_t id = 0;
  std::int64_t number = 0;
  TrialState state = TrialState::running;
  Settings settings;
  // Its place in the declared space. Absent if it ran outside that, or with only a part of it.
  std::optional<Point> point;
  // One for each objective, or none. A pruned trial has its last.
  std::vector<double> values;
  std::vector<CurvePoint> curve;     // if it was asked for
  Json attributes = Json::object();  // the metrics beside the objective, and whatever else it set
  Json system_attributes;            // those that are not ours, such as Optuna's constraints
  Json fixed;                        // values by name, from `--try` or Optuna's `enqueue_trial`
  Json proposal;                     // the values that a Python objective will get if it asks
  std::string failure;
  bool left_out = false;  // of the total, as its failure says nothing about its configuration
  std::optional<std::int64_t> rerun_of;  // the number of the failed trial whose place it takes
  TrialCode code;
  std::string worker;  // empty if Optuna itself ran it
  std::string host;
  std::string devices;    // "0,1"
  std::string reproduce;  // the command line that runs it again
  std::optional<WallTime> started;
  std::optional<Seconds> duration;  // without the time for which it was paused
  bool is_paused = false;           // its state is then `pruned`
  TrialProgress progress;
  // In a study of repeats: the number of the trial that it repeats, and which time, from 0.
  std::optional<std::pair<std::int64_t, std::size_t>> repeats;

  // That of the first objective, unless it is NaN.
  std::optional<double> value() const;
  // Those of its attributes that are numbers.
  MetricValues metrics() const;
  std::vector<std::int64_t> device_indices() const { return device_indices_in(devices); }
  bool is_complete() const { return state == TrialState::complete && value(); }
  // Its own stints, or the one that its times amount to.
  std::vector<Stint> stints() const;
  double device_seconds() const;
  // Of the constraints that are stored with it. It meets those that are 0 or less.
  std::vector<double> excesses() const;
  bool is_feasible() const;
  bool can_be_best() const { return is_complete() && is_feasible(); }
  bool is_finished() const { return state != TrialState::running && state != TrialState::waiting; }
};

}  // namespace inspan

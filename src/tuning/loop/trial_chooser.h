#pragma once

#include <map>
#include <optional>

#include "tuning/loop/trial_pacer.h"

namespace inspan {

// What a trial has done in earlier stints.
struct TrialPast {
  TrialProgress progress;
  std::vector<CurvePoint> curve;  // empty unless it is to go on from a checkpoint
  MetricValues metrics;
  bool was_paused = false;
};

// A trial as a worker gets it.
struct AssignedTrial {
  std::int64_t id = 0;  // 0 for one that is not in the study yet
  std::int64_t number = 0;
  Configuration configuration;
  bool was_interrupted = false;
  std::optional<std::int64_t> rerun_of;  // the number of a failed trial
  // It runs a finished trial again to see whether that works, and nothing of it is stored.
  bool is_control = false;
  bool is_repeat = false;  // the space is exhausted, and the script wants more trials
  TrialCode code;
  WallTime started;
  std::string metric_source;  // the id of the study's, if it has one yet
  TrialPast past;
};

// Puts the search's questions to its sampler. An answer depends only on the seed, the
// trial's number and the cache, so a resumed search goes on as it would have.
class TrialChooser {
 public:
  TrialChooser(const SearchOptions& options, const TrialCache& cache)
      : options_(options), cache_(cache), pacer_(options, cache) {}

  // The oldest waiting trial that can be run.
  std::optional<AssignedTrial> waiting(bool is_in_a_hurry) const;
  // Absent if the space is exhausted.
  std::optional<AssignedTrial> fresh(bool is_in_a_hurry) const;
  std::optional<AssignedTrial> paused(std::size_t place) const;
  AssignedTrial control(const Trial& finished) const;
  // Values by name, for a parameter that `trial` has no fitting proposal for.
  Json propose(const AssignedTrial& trial, const Parameter& asked) const;
  // For a trial that started before anything was known about the space, and has `so_far`: `value`,
  // or the next one that fewer trials with the same beginning have. So the first trials differ.
  double spread(const AssignedTrial& trial, std::span<const Setting> so_far, const Parameter& asked,
                double value) const;

  TrialPacer& pacer() const { return pacer_; }
  const SearchOptions& options() const { return options_; }
  const std::vector<Trial>& trials() const { return cache_.trials(); }

 private:
  std::optional<AssignedTrial> assign(const Trial& trial, std::size_t place,
                                      bool is_in_a_hurry) const;

  const SearchOptions& options_;
  const TrialCache& cache_;
  mutable TrialPacer pacer_;
  // The values that `spread` has given, by trial number. The cache learns of them only later.
  mutable std::map<std::int64_t, Json> spread_;
};

}  // namespace inspan

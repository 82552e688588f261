#pragma once

#include <map>
#include <optional>

#include "tuning/loop/search_options.h"
#include "tuning/loop/trial_cache.h"

namespace inspan {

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
};

// Puts the search's questions to its sampler and scheduler. An answer depends only on the seed, the
// trial's number and the cache, so a resumed search goes on as it would have.
class TrialChooser {
 public:
  TrialChooser(const SearchOptions& options, const TrialCache& cache)
      : options_(options), cache_(cache) {}

  // The oldest waiting trial, or else a new one. Absent if the space is exhausted.
  std::optional<AssignedTrial> next(bool is_in_a_hurry) const;
  AssignedTrial control(const Trial& finished) const;
  // Values by name, for a parameter that `trial` has no fitting proposal for.
  Json propose(const AssignedTrial& trial, const Parameter& asked) const;
  // For a trial that started before anything was known about the space, and has `so_far`: `value`,
  // or the next one that fewer trials with the same beginning have. So the first trials differ.
  double spread(const AssignedTrial& trial, std::span<const Setting> so_far, const Parameter& asked,
                double value) const;
  Decision decide(const AssignedTrial& trial, const Trace& trace) const;

  const SearchOptions& options() const { return options_; }
  const std::vector<Trial>& trials() const { return cache_.trials(); }

 private:
  const SearchOptions& options_;
  const TrialCache& cache_;
  // The values that `spread` has given, by trial number. The cache learns of them only later.
  mutable std::map<std::int64_t, Json> spread_;
};

}  // namespace inspan

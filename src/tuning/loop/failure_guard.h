#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include "tuning/loop/trial_cache.h"
#include "tuning/loop/trial_run.h"

namespace inspan {

// Keeps a script that has never worked from using up a search's total. Until the study has a
// result, failures are suspects; a few of them stop the search, and are then left out of the total.
// After that, FailureTriage has a configuration to check them by.
class FailureGuard {
 public:
  // Failures from earlier runs are suspects too.
  void begin(const TrialCache& cache);
  // A success by any worker clears all suspects.
  void observe(const TrialCache& cache, const std::list<TrialRun>& runs,
               const std::vector<std::int64_t>& just_ended);

  // Whether new trials have to wait for those that still run.
  bool holds_back() const;
  // At the end of a search: the trials to leave out, which are none unless it failed as a whole.
  std::vector<std::int64_t> verdict(const TrialCache& cache) const;

 private:
  std::size_t pruned_at_start_ = 0;
  std::vector<std::int64_t> suspects_;
  std::size_t own_failures_ = 0;
  bool failed_late_ = false;  // a suspect got as far as printing the metric
  bool promising_ = false;    // a running trial has got further than any suspect
};

}  // namespace inspan

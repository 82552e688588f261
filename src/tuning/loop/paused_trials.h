#pragma once

#include <map>
#include <set>
#include <string>

#include "tuning/loop/trial_cache.h"
#include "tuning/study/trial_store.h"

namespace inspan {

// The paused trials that this worker cannot resume, by id.
struct Reach {
  std::set<std::int64_t> elsewhere;  // another one can
  std::set<std::int64_t> lost;       // none can for now
};

// Keeps track of who can resume each paused trial: a worker that sees its files. A paused trial
// names one such worker, so that the others know whether to wait for it. Calls need a transaction.
class PausedTrials {
 public:
  // All outlive it.
  PausedTrials(const Study& study, const std::string& worker, TrialStore& store, TrialCache& cache)
      : study_(study), worker_(worker), store_(store), cache_(cache) {}

  // Takes on those whose files are here and whose worker has gone.
  Reach locate(const std::set<std::string>& live_workers);
  // Looks again. False if its files are gone, or its values are no longer in the space.
  bool confirm(std::size_t place);
  // After each run of a paused trial. One that could not go on is passed over by this worker.
  void note_resume(std::int64_t id, bool has_failed);
  // Whether so many in a row could not that the script is to blame.
  bool cannot_resume() const { return failed_in_a_row_.size() >= 3; }
  void forget() { looks_.clear(); }

 private:
  bool is_here(const Trial& trial);

  const Study& study_;
  const std::string& worker_;
  TrialStore& store_;
  TrialCache& cache_;
  std::set<std::int64_t> failed_;
  std::set<std::int64_t> failed_in_a_row_;
  // By id and number of stints, since a look at a folder on NFS takes its time.
  std::map<std::pair<std::int64_t, std::size_t>, bool> looks_;
};

}  // namespace inspan

#pragma once

#include <cstdint>
#include <list>
#include <set>
#include <string>
#include <vector>

#include "tuning/loop/failure_guard.h"
#include "tuning/loop/search_options.h"
#include "tuning/loop/trial_run.h"
#include "tuning/study/worker.h"

namespace inspan {

struct Committed {
  std::vector<AssignedTrial> claimed;  // for the first so many of the leases on offer
  std::vector<std::int64_t> finished;
  std::set<std::int64_t> lost;  // our trials that have been taken from us, as from a dead worker
  // The two reasons for which the next trial was not claimed, though there was a lease for it.
  bool is_disk_full = false;
  bool is_next_still_dying = false;  // it was taken from us, and our run of it has not ended yet
};

// All that one worker does to its study.
class StudyWriter {
 public:
  // Opens the study, signs on to it, and queues the configurations to try first.
  StudyWriter(const SearchOptions& options, Database::Patience patience);

  const Study& study() const { return study_; }
  const TrialCache& cache() const { return cache_; }
  const TrialChooser& chooser() const { return chooser_; }
  int worker_lock() const { return worker_.lock_fd(); }

  StudyState state() const;

  // In one transaction, and so at the cost of one commit: stores what the runs have to report, and
  // claims a trial for each lease while there is room. After StorageUnavailable, the call can be
  // made again.
  Committed commit(const std::list<TrialRun>& runs, std::span<const JobClaim> leases);

  // Signs off. Returns the number of trials that were left out because the first ones all failed.
  std::size_t close(bool interrupted);

 private:
  bool has_reached_target() const;
  void store(const TrialRun& run, Committed& committed);
  void catch_up(const std::list<TrialRun>& runs);
  void describe(const AssignedTrial& trial, std::span<const Setting> settings);
  void queue_tries();
  void in_transaction(const Database::Work& work);
  void claim(const Lease& lease, const std::list<TrialRun>& runs, Committed& committed);

  const SearchOptions& options_;
  std::unique_ptr<Database> database_;
  Study study_;
  TrialStore store_;
  TrialCache cache_;
  TrialChooser chooser_{options_, cache_};
  Worker worker_;
  FailureGuard guard_;

  bool exhausted_ = false;
  std::size_t unusable_ = 0;  // waiting trials that Optuna queued outside our space
};

}  // namespace inspan

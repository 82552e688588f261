#pragma once

#include <cstdint>
#include <list>
#include <set>
#include <string>
#include <vector>

#include "tuning/loop/code_watch.h"
#include "tuning/loop/failure_guard.h"
#include "tuning/loop/paused_trials.h"
#include "tuning/loop/search_options.h"
#include "tuning/loop/trial_run.h"
#include "tuning/study/study_repair.h"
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
  // Opens the study, signs on to it, and queues the configurations to try first. The first two
  // outlive it.
  StudyWriter(const SearchOptions& options, const CodeWatch& code, Database::Patience patience);

  const Study& study() const { return study_; }
  const TrialCache& cache() const { return cache_; }
  const TrialChooser& chooser() const { return chooser_; }
  const Worker& worker() const { return worker_; }
  const Location& location() const { return database_->location(); }
  // The id of the source that the study's results have their metric from. Empty until it has one.
  const std::string& metric_source() const { return metric_source_; }
  bool cannot_resume() const { return paused_.cannot_resume(); }
  std::size_t retried() const { return retried_; }
  std::optional<std::string> take_storage_news() { return repair_.take_news(); }

  StudyState state() const;
  // Below the search's own, for as long as this worker runs or until the next call.
  void limit_total(std::size_t most);
  // With their curves.
  std::vector<Trial> whole_trials();

  // The next commit leaves these failed trials out, and queues them again.
  void excuse(const Ids& ids) { excused_.insert(excused_.end(), ids.begin(), ids.end()); }
  bool has_excused() const { return !excused_.empty(); }

  // In one transaction, and so at the cost of one commit: stores what the runs have to report, and
  // claims a trial for each lease while there is room. After StorageUnavailable, the call can be
  // made again.
  Committed commit(const std::list<TrialRun>& runs, std::span<const JobClaim> leases);

  struct Closed {
    StudyResults results;      // without curves
    std::size_t left_out = 0;  // because the first trials all failed
  };
  // Signs off.
  Closed close(bool interrupted);

 private:
  bool has_reached_target() const;
  void note_wait(Clock::duration waited, const std::list<TrialRun>& runs);
  void store(const TrialRun& run, Committed& committed);
  void catch_up(const std::list<TrialRun>& runs);
  void describe(const AssignedTrial& trial, std::span<const Setting> settings);
  void plan_next();
  void note_spending();
  std::optional<AssignedTrial> choose();
  void recall_past(AssignedTrial& trial);
  void settle_metric_source(const std::list<TrialRun>& runs);
  WallTime start_time();
  void in_transaction(const Database::Work& work);
  void claim(const Lease& lease, const std::list<TrialRun>& runs, Committed& committed);

  const SearchOptions& options_;
  const CodeWatch& code_;
  std::unique_ptr<Database> database_;
  Study study_;
  TrialStore store_;
  TrialCache cache_;
  TrialChooser chooser_{options_, cache_};
  Worker worker_;
  StudyRepair repair_{*database_, study_, options_.definition, worker_.id()};
  FailureGuard guard_;
  PausedTrials paused_{study_, worker_.id(), store_, cache_};
  NextStep next_{NextStep::Kind::start};

  std::size_t limit_ = endless;
  Ids excused_;
  std::size_t retried_ = 0;  // by --retry-failed
  std::string metric_source_;
  std::set<std::string> stored_versions_;
  WallClock::duration clock_offset_ = WallClock::duration::min();
  bool has_signed_on_ = false;
  int crowded_for_ = 0;  // commits
  bool exhausted_ = false;
  std::size_t unusable_ = 0;  // waiting trials that Optuna queued outside our space
};

}  // namespace inspan

#pragma once

#include <list>
#include <set>

#include "machine/lease/slots.h"
#include "tuning/loop/trial_packing.h"
#include "tuning/loop/trial_run.h"

namespace inspan {

// Tells a search's Slots how closely to pack trials, and when one has to run alone.
class TrialPlacer {
 public:
  // Both outlive it. It keeps `options.per_device` up to date.
  TrialPlacer(SearchOptions& options, Slots& slots, Notify note);

  // In each turn, before leases are gathered.
  void look_at(const std::list<TrialRun>& runs);
  void trial_ended(const TrialRun& run);
  // Returns whether it is the rerun of one that ran out of memory.
  bool trial_starts(std::int64_t id, const JobClaim& claim);
  // After a commit. Another worker may have taken a trial that was to run alone here.
  void catch_up(const TrialCache& cache);

 private:
  void adjust();

  SearchOptions& options_;
  Slots& slots_;
  Notify note_;
  TrialPacking packing_;
  std::size_t announced_ = 0;
  std::set<std::int64_t> to_run_alone_;
};

}  // namespace inspan

#pragma once

#include <optional>

#include "tuning/loop/ledger.h"
#include "tuning/loop/search_options.h"

namespace inspan {

// A trial as a worker gets it.
struct Assignment {
  std::int64_t id = 0;  // 0 for one that is not in the study yet
  std::int64_t number = 0;
  // With a declared space, all of them. For an objective, those that it got before it was
  // interrupted.
  Settings settings;
  Json fixed;     // values by name that an objective must get
  Json proposal;  // and those that it gets if they fit what it asks for
  bool is_rerun = false;
};

// Puts the search's questions to its sampler and pruner. An answer depends only on the seed, the
// trial's number and the ledger, so a resumed search goes on as it would have.
class Advisor {
 public:
  Advisor(const SearchOptions& options, const Ledger& ledger)
      : options_(options), ledger_(ledger) {}

  // The oldest waiting trial, or else a new one. Absent if the space is exhausted.
  std::optional<Assignment> next() const;
  // Values by name, for a parameter that `trial` has no fitting proposal for.
  Json propose(const Assignment& trial, const Parameter& asked) const;
  bool should_prune(const Assignment& trial, const Trace& trace) const;

 private:
  std::optional<Assignment> complete(Assignment trial) const;
  std::optional<Point> left_out_point() const;
  std::vector<UnfinishedTrial> unfinished(std::int64_t except) const;

  const SearchOptions& options_;
  const Ledger& ledger_;
};

}  // namespace inspan

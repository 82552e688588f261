#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "search/sampler.h"
#include "study/study.h"
#include "study/trial_store.h"

namespace inspan {

struct Tally {
  std::size_t complete = 0;
  std::size_t finished = 0;  // complete, pruned or failed, but not left out
  std::size_t running = 0;   // by any Inspan worker
  std::size_t waiting = 0;
};

// A study's trials in memory, kept up to date at a cost that does not grow with their number.
// `sync` and `choose` need a transaction.
class Ledger {
 public:
  Ledger(TrialStore& store, Space space, Direction direction)
      : store_(store), direction_(direction), history_(std::move(space)) {}

  // Reads the trials that are new, and again those that were not finished.
  void sync();
  // Makes the next `sync` read everything again, for when finished trials have changed or a
  // transaction was rolled back.
  void clear();

  // In the order of their numbers.
  const std::vector<Trial>& trials() const { return trials_; }
  const Trial& find(std::int64_t id) const;
  std::vector<const Trial*> unfinished() const;
  Tally tally() const;
  const Trial* best() const { return best_ ? &trials_[*best_] : nullptr; }

  struct Next {
    std::int64_t id = 0;
    std::int64_t number = 0;
    Point point;
    bool is_rerun = false;
  };
  // The oldest waiting trial, or else a new one. Absent if the space is exhausted.
  std::optional<Next> choose(Sampler sampler, std::uint64_t seed);

 private:
  void absorb(std::size_t index);
  std::optional<Point> left_out_point() const;

  TrialStore& store_;
  Direction direction_;
  std::vector<Trial> trials_;
  std::set<std::size_t> unfinished_;
  History history_;
  std::vector<std::optional<std::size_t>> places_;  // each trial's in the history
  Tally closed_;
  std::optional<std::size_t> best_;
};

}  // namespace inspan

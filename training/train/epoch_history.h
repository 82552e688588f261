#pragma once

#include <string>

#include "inspan/trainer.h"

namespace inspan {

// The reports of the last epoch and of the best one.
class EpochHistory {
 public:
  explicit EpochHistory(BestOptions options);

  // A collective, so that all ranks go by rank 0's value. It sets the report's `is_best`.
  void add(EpochReport report, const World& world);

  const EpochReport& last() const { return last_; }
  const EpochReport& best() const { return best_; }
  bool is_out_of_patience() const;
  std::string why_out_of_patience() const;

  State state() const;
  // The search for the best starts afresh if the saved run compared epochs in another way.
  void load_state(const State& state);

 private:
  double value_in(const EpochReport& report) const;
  std::string goal() const;

  BestOptions options_;
  EpochReport last_;
  EpochReport best_;
  double best_value_ = 0;
  std::int64_t epochs_since_best_ = 0;
};

}  // namespace inspan

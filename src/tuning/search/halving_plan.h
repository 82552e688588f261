#pragma once

#include <optional>
#include <vector>

#include "tuning/search/scheduler.h"

namespace inspan {

// `--prune auto`: successive halving that knows its budget. A training is cut into stages, and each
// stage gets a share of the budget. Most of it goes to the first, where the sampler learns cheaply.
// The later stages are filled late, when the candidates are good, and what they are owed is kept
// back, so that the search ends with its best candidates trained to the end.
class HalvingPlan {
 public:
  // `length` is that of a full training, in reports. The first two outlive it.
  HalvingPlan(const Scheduler& scheduler, Outcomes trials, std::size_t length);

  // Whether a training is too short to be cut.
  bool is_flat() const { return stages_.size() == 1; }
  // For a running trial that is at a mark.
  bool lets_go_on(std::size_t trial);
  NextStep next(bool has_room);

 private:
  struct Stage {
    std::size_t end = 0;  // in reports
    double share = 0;     // of the budget
    double planned = 0;   // how many trials are to enter it
    double entered = 0;
    double cost = 0;  // of one trial, in the budget's unit
  };

  void learn_prices();
  void cut_into_stages();
  void learn_overrun();
  void count_entries();
  void share_out();

  // How many stages it has behind it.
  std::size_t stages_done(const Outcome& trial) const;
  double cost_of(const Outcome& trial, std::size_t stage) const;
  double owed_from(std::size_t stage, std::optional<std::size_t> trial = {}) const;
  bool has_result() const;
  bool is_idle(std::size_t trial) const;
  std::optional<std::size_t> candidate_for(std::size_t stage) const;
  bool is_leader(std::size_t trial, std::size_t stage) const;
  NextStep choose(bool has_room) const;
  NextStep choose_finalist() const;
  bool passes_for_good(std::size_t trial, std::size_t stage) const;

  const Scheduler& scheduler_;
  Outcomes trials_;
  std::size_t length_;
  std::vector<Stage> stages_;
  double report_price_ = 1;
  double start_price_ = 0;
  double overrun_ = 0;           // what a pause costs beyond the end of its stage
  double allowance_ = INFINITY;  // the budget, less the trials that ran before there was a plan
  double left_ = INFINITY;       // once the running trials have ended their stages
  std::optional<std::size_t> asking_;  // a running trial that is taken for paused
  std::vector<std::size_t> promised_;  // paused trials that other workers will resume
};

}  // namespace inspan

#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "inspan/state.h"

namespace torch::optim {
class Optimizer;
}

namespace inspan {

// Returns the factor by which the learning rate is multiplied at a step. Steps count from 0.
using Curve = std::function<double(std::int64_t step)>;

// Both curves rise from 0 to 1 over `warmup` steps, and then fall to reach 0 at step `steps`.
Curve linear_decay(std::int64_t steps, std::int64_t warmup = 0);
Curve cosine_decay(std::int64_t steps, std::int64_t warmup = 0);

// Sets an optimizer's learning rates from a curve. Unlike LibTorch's schedulers, it can be saved in
// a checkpoint.
class Schedule {
 public:
  // The optimizer's current learning rates become the base rates that the curve multiplies. The
  // optimizer must outlive the schedule.
  Schedule(torch::optim::Optimizer& optimizer, Curve curve);

  // Call this after each step of the optimizer.
  void step();

  State state() const;
  void load_state(const State& state);

 private:
  void apply() const;

  torch::optim::Optimizer* optimizer_;
  Curve curve_;
  std::vector<double> rates_;
  std::int64_t step_ = 0;
};

}  // namespace inspan

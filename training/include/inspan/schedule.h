#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "inspan/state.h"

namespace torch::optim {
class Optimizer;
}

namespace inspan {

// The factor on the learning rate at a step, from 0.
using Curve = std::function<double(std::int64_t step)>;

// Both rise from 0 to 1 over `warmup` steps, and fall to 0 at `steps`.
Curve linear_decay(std::int64_t steps, std::int64_t warmup = 0);
Curve cosine_decay(std::int64_t steps, std::int64_t warmup = 0);

// Sets an optimizer's learning rates from a curve. Unlike LibTorch's schedulers, it can be saved.
class Schedule {
 public:
  // The optimizer's present rates are those at a factor of 1. It has to outlive the schedule.
  Schedule(torch::optim::Optimizer& optimizer, Curve curve);

  // After each step of the optimizer.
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

#pragma once

#include "inspan/world.h"

namespace inspan {

// A mean that stays on the device and holds no graph, so adding to it never waits for a GPU.
class RunningMean {
 public:
  // `mean` has one element, and stands for `count` samples.
  void add(const at::Tensor& mean, double count = 1);
  // Over all ranks of `world`, which all call. NaN if nothing was added.
  double value(const World& world = {}) const;
  // The sum and the count over all ranks of `world`, on the CPU.
  at::Tensor totals(const World& world = {}) const;
  void reset() { *this = {}; }

 private:
  at::Tensor sum_;
  double count_ = 0;
};

}  // namespace inspan

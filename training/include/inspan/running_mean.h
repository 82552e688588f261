#pragma once

#include "inspan/world.h"

namespace inspan {

// A running mean that stays on the device and keeps no autograd graph, so adding to it never waits
// for the GPU.
class RunningMean {
 public:
  // Adds the mean of `count` samples. `mean` must have one element.
  void add(const at::Tensor& mean, double count = 1);
  // The mean over all ranks of `world`, each of which must call this. NaN if nothing was added.
  double value(const World& world = {}) const;
  // The sum and the count over all ranks of `world`, as a CPU tensor. Every rank must call this.
  at::Tensor totals(const World& world = {}) const;
  void reset() { *this = {}; }

 private:
  at::Tensor sum_;
  double count_ = 0;
};

}  // namespace inspan

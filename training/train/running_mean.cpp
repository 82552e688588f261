#include "inspan/running_mean.h"

#include <ATen/Functions.h>

#include "base/error.h"

namespace inspan {

void RunningMean::add(const at::Tensor& mean, double count) {
  if (mean.numel() != 1)
    throw Error("a running mean takes one number at a time (got shape {})", c10::str(mean.sizes()));
  if (count == 0) return;
  const at::Tensor term = mean.detach().reshape({}).to(at::kDouble);
  sum_ = sum_.defined() ? sum_.add(term, count) : term.mul(count);
  count_ += count;
}

at::Tensor RunningMean::totals(const World& world) const {
  at::Tensor both = at::tensor({sum_.defined() ? sum_.item<double>() : 0.0, count_}, at::kDouble);
  world.all_reduce(both);
  return both;
}

double RunningMean::value(const World& world) const {
  const at::Tensor both = totals(world);
  return both[0].div(both[1]).item<double>();
}

}  // namespace inspan

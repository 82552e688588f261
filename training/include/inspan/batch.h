#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <vector>

namespace inspan {

// One rank's share of a global batch. The first dimension of each tensor is the batch dimension.
struct Batch {
  std::vector<at::Tensor> tensors;
  // Multiply this batch's mean loss by `weight`, so that averaging over the ranks gives the mean
  // loss of the global batch. It is 1 when all ranks have equally many samples. It is 0 for a
  // filler: a placeholder batch for a rank that has no sample in this step.
  double weight = 1;

  const at::Tensor& input() const { return tensors.at(0); }
  const at::Tensor& target() const { return tensors.at(1); }
  std::int64_t size() const { return input().size(0); }

  // The samples from `start` up to but not including `end`, with a proportional part of the weight.
  Batch slice(std::int64_t start, std::int64_t end) const;
};

// Returns the number of terms in a batch's mean loss, for a loss that is not a mean over samples:
// for example, the number of tokens that are not padding. Weighting by it costs one tiny collective
// per step.
using TermCount = std::function<std::int64_t(const Batch&)>;

}  // namespace inspan

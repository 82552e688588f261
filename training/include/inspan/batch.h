#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <vector>

namespace inspan {

// One rank's share of a global batch. The first dimension of each tensor counts the samples.
struct Batch {
  std::vector<at::Tensor> tensors;
  // The factor on this share's mean loss that makes the ranks' mean that of the global batch. It is
  // 1 for equal shares, and 0 for a filler, which stands where a rank has no sample.
  double weight = 1;

  const at::Tensor& input() const { return tensors.at(0); }
  const at::Tensor& target() const { return tensors.at(1); }
  std::int64_t size() const { return input().size(0); }

  // Samples `start` up to `end`, with their part of the weight.
  Batch slice(std::int64_t start, std::int64_t end) const;
};

// How many terms a batch's mean loss has, where that is not its samples: the tokens that are not
// padding, say. Weighing by it costs one tiny collective a step.
using TermCount = std::function<std::int64_t(const Batch&)>;

}  // namespace inspan

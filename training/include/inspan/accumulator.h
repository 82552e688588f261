#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "inspan/batch.h"
#include "inspan/data_parallel.h"
#include "inspan/grad_scaler.h"

namespace inspan {

class LossTally;

// Runs the model on a batch, and returns the mean of its samples' losses.
using LossFunction = std::function<at::Tensor(const Batch&)>;

struct AccumulatorOptions {
  // The most samples in one pass on one rank. With 0, a rank's whole share.
  std::int64_t micro_batch_size = 0;
  // When memory runs out, halve the micro-batch and start the step again. Gradients are then
  // averaged after the last backward pass, not during it.
  bool automatic = false;
  TermCount count_terms;
  // With `automatic`: a number that grows with the memory that a batch needs, such as its padded
  // length, and is the same on all ranks. Once a batch has fitted, those that need no more are
  // averaged during their backward pass, and running out of memory in one of them is an error.
  // Return nothing for a batch that cannot be compared, such as an epoch's smaller last one.
  std::function<std::optional<std::int64_t>(const Batch&)> memory_need;
};

// Gets the gradients of a batch from several passes over parts of it.
class Accumulator {
 public:
  explicit Accumulator(Replica model, const AccumulatorOptions& options = {});

  // A collective. It replaces the gradients with those of the global batch's mean loss, times the
  // scaler's scale, and returns this share's mean loss. An Autocast around it covers only `loss`.
  at::Tensor forward_backward(const Batch& batch, const LossFunction& loss,
                              const GradScaler* scaler = nullptr);

  // The same on all ranks.
  std::int64_t micro_batch_size() const { return options_.micro_batch_size; }

  State state() const;
  void load_state(const State& state);

 private:
  at::Tensor run_passes(const Batch& batch, const LossFunction& loss, LossTally tally) const;
  at::Tensor run_passes_that_fit(const Batch& batch, const LossFunction& loss,
                                 const LossTally& tally);

  Replica model_;
  AccumulatorOptions options_;
  bool has_stepped_ = false;
  std::optional<double> last_scale_;
  std::optional<std::int64_t> largest_fitted_;
};

}  // namespace inspan

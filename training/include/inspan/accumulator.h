#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "inspan/batch.h"
#include "inspan/data_parallel.h"
#include "inspan/grad_scaler.h"

namespace inspan {

class LossTally;

// Runs the model on a batch and returns the mean loss over the batch's samples.
using LossFunction = std::function<at::Tensor(const Batch&)>;

struct AccumulatorOptions {
  // The most samples that a rank puts through one forward and backward pass. With 0, the rank's
  // whole batch takes one pass.
  std::int64_t micro_batch_size = 0;
  // When memory runs out, halve the micro-batch size and repeat the step. In this mode gradients
  // are averaged across ranks after the last backward pass instead of overlapping with it.
  bool automatic = false;
  TermCount count_terms;
  // Lets `automatic` overlap communication with the backward pass again. It returns a number that
  // grows with the memory a batch needs, such as its padded length, and must return the same number
  // on every rank. Once a batch has fitted in memory (the first step does not count), batches that
  // need no more than it did are averaged during their backward pass, and running out of memory in
  // one of them is an error. Return std::nullopt for a batch that cannot be compared with the
  // others, such as the smaller last batch of an epoch.
  std::function<std::optional<std::int64_t>(const Batch&)> memory_need;
};

// Gradient accumulation: computes the gradients of a batch in several passes over micro-batches.
class Accumulator {
 public:
  explicit Accumulator(Replica model, const AccumulatorOptions& options = {});

  // Every rank must call this. It replaces the gradients with those of the mean loss over the
  // global batch, multiplied by the scaler's scale, and returns the mean loss of this rank's batch.
  // An Autocast around the call applies to `loss` only, not to the backward passes.
  at::Tensor forward_backward(const Batch& batch, const LossFunction& loss,
                              const GradScaler* scaler = nullptr);

  // The current micro-batch size, which is the same on every rank.
  std::int64_t micro_batch_size() const { return options_.micro_batch_size; }

  State state() const;
  void load_state(const State& state);

 private:
  at::Tensor run_passes(const Batch& batch, const LossFunction& loss, LossTally tally) const;
  at::Tensor run_passes_that_fit(const Batch& batch, const LossFunction& loss,
                                 const LossTally& tally);

  Replica model_;
  AccumulatorOptions options_;
  bool passes_communicate_ = false;
  bool has_stepped_ = false;
  std::optional<double> last_scale_;
  std::optional<std::int64_t> largest_fitted_;
};

}  // namespace inspan

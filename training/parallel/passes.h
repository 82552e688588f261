#pragma once

#include <vector>

#include "inspan/batch.h"
#include "inspan/grad_scaler.h"

// What accumulation and pipelines share.
namespace inspan {

void drop_gradients(const std::vector<at::Tensor>& parameters);

// Whether a pass through it may wait for other ranks.
bool has_sync_batch_norm(const torch::nn::Module& module);

// Takes the mean losses of a batch's parts.
class LossTally {
 public:
  // With `count_terms`, a collective of `replicas`.
  LossTally(const Batch& whole, const GradScaler* scaler, TermCount count_terms,
            const World& replicas);

  // Returns what to run the part's backward pass on.
  at::Tensor add(const at::Tensor& loss, const Batch& part);
  // Of the whole, as float32 and with no graph.
  const at::Tensor& mean() const { return mean_; }

 private:
  TermCount count_terms_;
  double terms_ = 0;
  double weight_;
  const GradScaler* scaler_;
  at::Tensor mean_;
};

}  // namespace inspan

#include "parallel/passes.h"

#include <ATen/Functions.h>
#include <ATen/TensorOperators.h>

#include <algorithm>

#include "base/error.h"
#include "comm/group.h"
#include "data/micro_batches.h"
#include "inspan/sync_batch_norm.h"

namespace inspan {

void drop_gradients(const std::vector<at::Tensor>& parameters) {
  for (const auto& parameter : parameters) parameter.mutable_grad().reset();
}

bool has_sync_batch_norm(const torch::nn::Module& module) {
  return std::ranges::any_of(module.modules(/*include_self=*/false), [](const auto& layer) {
    const auto* norm = layer->template as<SyncBatchNormImpl>();
    return norm != nullptr && norm->world().size() > 1;
  });
}

LossTally::LossTally(const Batch& whole, const GradScaler* scaler, TermCount count_terms,
                     const World& replicas)
    : count_terms_(std::move(count_terms)), weight_(whole.weight), scaler_(scaler) {
  check_batch(whole);
  terms_ = static_cast<double>(count_terms_ ? count_terms_(whole) : whole.size());
  if (!count_terms_) return;
  const double own = whole.weight > 0 ? terms_ : 0;
  const at::Tensor mean = at::scalar_tensor(own, at::kDouble);
  on_hosts(replicas).all_reduce(mean, Reduce::mean);
  weight_ = own > 0 ? own / mean.item<double>() : 0;
}

at::Tensor LossTally::add(const at::Tensor& loss, const Batch& part) {
  if (!loss.defined() || loss.numel() != 1) {
    throw Error("the loss must be one number, the mean over the batch (got shape {})",
                loss.defined() ? c10::str(loss.sizes()) : "none");
  }
  const at::Tensor wide = loss.element_size() < 4 ? loss.to(at::kFloat) : loss;
  const auto terms = static_cast<double>(count_terms_ ? count_terms_(part) : part.size());
  const double share = terms > 0 ? terms / terms_ : 0;
  at::Tensor term = wide.detach().reshape({}).to(at::kFloat);
  // The mean of no terms is NaN.
  if (share != 1) term = share == 0 ? at::zeros_like(term) : term * share;
  mean_ = mean_.defined() ? mean_ + term : term;
  const at::Tensor weighted = weight_ * share == 1 ? wide : wide * (weight_ * share);
  return scaler_ != nullptr ? scaler_->scale(weighted) : weighted;
}

}  // namespace inspan

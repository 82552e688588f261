#include "inspan/gradients.h"

#include <ATen/Functions.h>
#include <ATen/TensorOperators.h>

#include <set>

#include "base/error.h"
#include "parallel/passes.h"

namespace inspan {

at::Tensor clip_grad_norm(const std::vector<at::Tensor>& parameters, double max_norm,
                          const World& shards) {
  if (!(max_norm > 0)) throw Error("max_norm must be above 0 (got {})", max_norm);
  const at::NoGradGuard no_graph;
  std::vector<at::Tensor> gradients;
  std::set<const void*> seen;  // LibTorch lists a tied weight once for each use
  for (const auto& parameter : parameters) {
    if (parameter.grad().defined() && seen.insert(parameter.unsafeGetTensorImpl()).second)
      gradients.push_back(parameter.grad());
  }
  const at::Tensor squares =
      gradients.empty() ? at::zeros({}, at::device(shards.device()).dtype(at::kDouble))
                        : at::stack(at::_foreach_norm(gradients)).to(at::kDouble).square().sum();
  shards.all_reduce(squares);
  at::Tensor norm = squares.sqrt().to(at::kFloat);
  if (!gradients.empty()) at::_foreach_mul_(gradients, (max_norm / (norm + 1e-6)).clamp_max(1));
  return norm;
}

void drop_gradients(const std::vector<at::Tensor>& parameters) {
  for (const auto& parameter : parameters) parameter.mutable_grad().reset();
}

at::Tensor LossTally::add(const at::Tensor& loss, const Batch& part) {
  if (!loss.defined() || loss.numel() != 1) {
    throw Error("the loss must be one number, the mean over the batch (got shape {})",
                loss.defined() ? c10::str(loss.sizes()) : "none");
  }
  const at::Tensor wide = loss.element_size() < 4 ? loss.to(at::kFloat) : loss;
  const double share = static_cast<double>(part.size()) / static_cast<double>(samples_);
  const at::Tensor term = wide.detach().reshape({}).to(at::kFloat);
  mean_ = mean_.defined() ? mean_.add(term, share) : share == 1 ? term : term * share;
  const at::Tensor weighted = part.weight == 1 ? wide : wide * part.weight;
  return scaler_ != nullptr ? scaler_->scale(weighted) : weighted;
}

}  // namespace inspan

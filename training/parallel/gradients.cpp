#include "inspan/gradients.h"

#include <ATen/Functions.h>
#include <ATen/TensorOperators.h>

#include "base/error.h"
#include "parallel/tied_weights.h"

namespace inspan {
namespace {

std::vector<at::Tensor> gradients_of(const std::vector<at::Tensor>& parameters) {
  std::vector<at::Tensor> gradients;
  SeenWeights seen;
  for (const auto& parameter : parameters) {
    if (parameter.grad().defined() && seen.is_new(parameter)) gradients.push_back(parameter.grad());
  }
  return gradients;
}

}  // namespace

at::Tensor grad_norm(const std::vector<at::Tensor>& parameters, const World& shards) {
  const at::NoGradGuard no_graph;
  const auto gradients = gradients_of(parameters);
  const at::Tensor squares =
      gradients.empty() ? at::zeros({}, at::device(shards.device()).dtype(at::kDouble))
                        : at::stack(at::_foreach_norm(gradients)).to(at::kDouble).square().sum();
  shards.all_reduce(squares);
  return squares.sqrt().to(at::kFloat);
}

at::Tensor clip_grad_norm(const std::vector<at::Tensor>& parameters, double max_norm,
                          const World& shards) {
  if (!(max_norm > 0)) throw Error("max_norm must be above 0 (got {})", max_norm);
  const at::NoGradGuard no_graph;
  at::Tensor norm = grad_norm(parameters, shards);
  if (const auto gradients = gradients_of(parameters); !gradients.empty())
    at::_foreach_mul_(gradients, (max_norm / (norm + 1e-6)).clamp_max(1));
  return norm;
}

}  // namespace inspan

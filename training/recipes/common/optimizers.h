#pragma once

#include <torch/nn/module.h>

#include <map>
#include <memory>

#include "inspan/optimizers.h"

namespace inspan {

// The parameters whose names start with `prefix` have a learning rate of their own.
struct OwnRate {
  std::string prefix;
  double lr = 0;
};

// Biases and the scales of normalisations do not decay.
template <typename Optimizer, typename Options>
std::unique_ptr<torch::optim::Optimizer> optimizer_for(const torch::nn::Module& model,
                                                       const Options& defaults,
                                                       const std::optional<OwnRate>& own = {}) {
  std::map<std::pair<double, bool>, std::vector<at::Tensor>> members;
  for (const auto& entry : model.named_parameters()) {
    const double lr = own && entry.key().starts_with(own->prefix) ? own->lr : defaults.lr();
    members[{lr, entry->dim() <= 1}].push_back(entry.value());
  }
  std::vector<torch::optim::OptimizerParamGroup> groups;
  for (const auto& [kind, tensors] : members) {
    const auto [lr, is_exempt] = kind;
    auto options = std::make_unique<Options>(defaults);
    options->lr(lr).weight_decay(is_exempt ? 0 : defaults.weight_decay());
    groups.emplace_back(tensors, std::move(options));
  }
  return std::make_unique<Optimizer>(groups, defaults);
}

}  // namespace inspan

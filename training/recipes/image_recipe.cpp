#include "recipes/image_recipe.h"

#include <torch/optim/adamw.h>
#include <torch/optim/sgd.h>

namespace inspan {
namespace {

// Biases and BatchNorm's scales do not decay.
template <typename Optimizer, typename Options>
std::unique_ptr<torch::optim::Optimizer> in_groups(const ImageRecipe& recipe,
                                                   const ImageModel& model,
                                                   const Options& defaults) {
  std::map<std::pair<double, bool>, std::vector<at::Tensor>> members;
  for (const auto& entry : model.named_parameters()) {
    const double lr = entry.key().starts_with("fc.") ? recipe.head_lr : recipe.lr;
    members[{lr, entry->dim() <= 1}].push_back(entry.value());
  }
  std::vector<torch::optim::OptimizerParamGroup> groups;
  for (const auto& [kind, tensors] : members) {
    const auto [lr, is_exempt] = kind;
    auto options = std::make_unique<Options>(defaults);
    options->lr(lr).weight_decay(is_exempt ? 0 : recipe.weight_decay);
    groups.emplace_back(tensors, std::move(options));
  }
  return std::make_unique<Optimizer>(groups, defaults);
}

double default_lr(bool is_sgd, bool is_fine_tuning) {
  if (is_fine_tuning) return is_sgd ? 2e-3 : 2e-4;
  return is_sgd ? 0.05 : 1e-3;
}

// A new last layer has everything to learn, and the layers under it little.
double default_head_lr(bool is_sgd) {
  return is_sgd ? 0.05 : 0.01;
}

}  // namespace

ImageRecipe::ImageRecipe(const ImageSettings& settings, bool is_fine_tuning)
    : is_sgd(settings.optimizer == "sgd"),
      lr(settings.lr.value_or(default_lr(is_sgd, is_fine_tuning))),
      head_lr(settings.head_lr.value_or(is_fine_tuning ? default_head_lr(is_sgd) : lr)),
      weight_decay(settings.weight_decay.value_or(is_sgd ? 5e-4 : 0.05)),
      min_crop(settings.min_crop.value_or(is_fine_tuning ? 0.35 : ImageOptions().min_crop)),
      freezes_batch_norm(settings.batch_norm.empty() ? is_fine_tuning
                                                     : settings.batch_norm == "freeze") {}

std::unique_ptr<torch::optim::Optimizer> ImageRecipe::make_optimizer(
    const ImageModel& model) const {
  namespace optim = torch::optim;
  if (is_sgd) return in_groups<optim::SGD>(*this, model, optim::SGDOptions(lr).momentum(0.9));
  return in_groups<optim::AdamW>(*this, model, optim::AdamWOptions(lr));
}

}  // namespace inspan

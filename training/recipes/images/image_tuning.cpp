#include "recipes/images/image_tuning.h"

#include "recipes/common/optimizers.h"

namespace inspan {
namespace {

double default_lr(bool is_sgd, bool is_fine_tuning) {
  if (is_fine_tuning) return is_sgd ? 2e-3 : 2e-4;
  return is_sgd ? 0.05 : 1e-3;
}

// A new last layer has everything to learn, and the layers under it little.
double default_head_lr(bool is_sgd) {
  return is_sgd ? 0.05 : 0.01;
}

}  // namespace

ImageTuning::ImageTuning(const ImageSettings& settings, bool is_fine_tuning)
    : is_sgd(settings.optimizer == "sgd"),
      lr(settings.lr.value_or(default_lr(is_sgd, is_fine_tuning))),
      head_lr(settings.head_lr.value_or(is_fine_tuning ? default_head_lr(is_sgd) : lr)),
      weight_decay(settings.weight_decay.value_or(is_sgd ? 5e-4 : 0.05)),
      min_crop(settings.min_crop.value_or(is_fine_tuning ? 0.35 : ImageOptions().min_crop)),
      freezes_batch_norm(settings.batch_norm.empty() ? is_fine_tuning
                                                     : settings.batch_norm == "freeze") {}

std::unique_ptr<torch::optim::Optimizer> ImageTuning::make_optimizer(
    const ImageModel& model) const {
  namespace optim = torch::optim;
  const OwnRate head{"fc.", head_lr};
  if (!is_sgd)
    return optimizer_for<FusedAdamW>(model, optim::AdamWOptions(lr).weight_decay(weight_decay),
                                     head);
  return optimizer_for<FusedSGD>(
      model, optim::SGDOptions(lr).momentum(0.9).weight_decay(weight_decay), head);
}

}  // namespace inspan

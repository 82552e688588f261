#pragma once

#include <torch/optim/optimizer.h>

#include <memory>

#include "models/image_models.h"
#include "recipes/images/image_settings.h"

namespace inspan {

// The options whose defaults depend on the optimizer, and on what the model starts from.
struct ImageTuning {
  ImageTuning() = default;
  // To fine-tune is to put a new last layer on layers that are trained already.
  ImageTuning(const ImageSettings& settings, bool is_fine_tuning);

  std::unique_ptr<torch::optim::Optimizer> make_optimizer(const ImageModel& model) const;

  bool is_sgd = false;
  double lr = 0;
  double head_lr = 0;
  double weight_decay = 0;
  double min_crop = 0;
  bool freezes_batch_norm = false;
};

}  // namespace inspan

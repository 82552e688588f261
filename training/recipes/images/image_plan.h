#pragma once

#include <memory>

#include "models/image_models.h"
#include "recipes/images/image_config.h"
#include "recipes/images/image_sets.h"
#include "recipes/images/image_tuning.h"

namespace inspan {

// All of a training run that can be made ready, and found faulty, without a device.
struct ImagePlan {
  explicit ImagePlan(ImageSettings given);

  // Throws if a class has no usable image to train on, or none in a validation set that was given.
  void check_classes() const;
  // What a checkpoint has to agree with.
  RunIdentity identity() const;

  ImageSettings settings;
  RunFolder out;
  bool has_all_formats;  // as in RunIdentity
  ImageSets sets;
  std::vector<double> class_weights;  // empty for none
  ImageTuning tuning;
  ImageConfig config;
  std::shared_ptr<ImageModel> model;
  std::shared_ptr<ImageDataset> training;
  std::shared_ptr<ImageDataset> validation;
};

}  // namespace inspan

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "inspan/image_dataset.h"
#include "recipes/common/settings.h"

namespace inspan {

// The options of `inspan train images`.
struct ImageSettings : RecipeSettings {
  std::string folder;
  std::string labels;  // a CSV file, or empty for class folders
  std::string class_weights = "none";
  std::string model;  // empty for that of the weights
  std::string weights;
  std::optional<int> size;
  std::optional<double> lr;
  std::optional<double> head_lr;
  std::optional<double> weight_decay;
  std::string batch_norm;  // empty for the recipe's choice
  std::string optimizer = "adamw";
  std::string augment = "crop";
  std::optional<double> min_crop;
  std::optional<double> val_fraction;

  std::optional<int> workers;
  std::int64_t cache_bytes = 0;
  std::int64_t max_pixels = default_max_pixels;
  bool strict = false;

  std::vector<std::string> predict;
  std::vector<std::string> for_training;  // what was given that only training uses
  bool json = false;
};

// Absent after --help.
std::optional<ImageSettings> parse_image_settings(int argc, const char* const* argv);

}  // namespace inspan

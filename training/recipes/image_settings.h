#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "inspan/autocast.h"
#include "inspan/image_dataset.h"
#include "recipes/progress.h"

namespace inspan {

// The options of `inspan train images`.
struct ImageSettings {
  std::string folder;
  std::string out;
  std::string model;  // empty for that of the weights
  std::string weights;
  std::int64_t epochs = 10;
  std::int64_t batch_size = 64;
  std::optional<int> size;
  std::optional<double> lr;
  std::optional<double> head_lr;
  std::optional<double> weight_decay;
  std::string batch_norm;  // empty for the recipe's choice
  std::string optimizer = "adamw";
  std::string amp = "off";
  std::optional<std::int64_t> accumulate = 1;  // absent for auto
  std::string augment = "crop";
  std::optional<double> min_crop;
  std::int64_t seed = 0;
  std::optional<double> val_fraction;

  std::optional<int> workers;
  std::int64_t cache_bytes = 0;
  std::int64_t max_pixels = default_max_pixels;
  bool strict = false;
  std::int64_t checkpoint_steps = 1000;
  ProgressStyle progress = ProgressStyle::lines;

  std::vector<std::string> predict;
  std::vector<std::string> for_training;  // what was given that only training uses
  bool json = false;
  // Find what faults can be found without a device, and stop.
  bool only_check = false;
};

// Absent after --help.
std::optional<ImageSettings> parse_image_settings(int argc, const char* const* argv);

}  // namespace inspan

#pragma once

#include <cstdint>
#include <optional>
#include <string>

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
  int size = 224;
  std::optional<double> lr;
  std::optional<double> weight_decay;
  std::string optimizer = "adamw";
  std::string amp = "off";
  std::optional<std::int64_t> accumulate = 1;  // absent for auto
  std::string augment = "crop";
  std::int64_t seed = 0;
  double val_fraction = 0.2;

  std::optional<int> workers;
  std::int64_t cache_bytes = 0;
  std::int64_t max_pixels = default_max_pixels;
  bool strict = false;
  std::int64_t checkpoint_steps = 1000;
  ProgressStyle progress = ProgressStyle::lines;

  std::string predict;
  bool json = false;
  // Find what faults can be found without a device, and stop.
  bool only_check = false;
};

// Absent after --help.
std::optional<ImageSettings> parse_image_settings(int argc, const char* const* argv);

}  // namespace inspan

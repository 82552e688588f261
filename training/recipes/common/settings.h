#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "inspan/autocast.h"
#include "inspan/sampler.h"
#include "recipes/common/progress.h"

namespace inspan {

// The options that all recipes have.
struct RecipeSettings {
  std::string out;
  std::int64_t epochs = 1;
  std::int64_t batch_size = 1;
  std::string amp = "off";
  std::optional<std::int64_t> accumulate = 1;  // absent for auto
  std::int64_t seed = 0;
  std::int64_t patience = 0;
  std::string keep;  // empty for the default
  std::int64_t checkpoint_steps = 1000;
  ProgressStyle progress = ProgressStyle::lines;
  // Find what faults can be found without a device, and stop.
  bool only_check = false;

  Precision precision() const {
    return amp == "fp16" ? Precision::fp16 : amp == "bf16" ? Precision::bf16 : Precision::fp32;
  }

  // The most samples in one training pass on one rank.
  std::int64_t pass_size(const World& world) const {
    const std::int64_t share = ((batch_size - 1) / world.size()) + 1;
    return ((share - 1) / accumulate.value_or(1)) + 1;
  }

  ProgressStyle progress_on(const World& world) const {
    return world.rank() == 0 ? progress : ProgressStyle::none;
  }
};

}  // namespace inspan

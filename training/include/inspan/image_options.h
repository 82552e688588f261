#pragma once

#include <array>
#include <cstdint>

namespace inspan {

inline constexpr std::int64_t default_max_pixels = 128'000'000;

enum class Augment : std::uint8_t {
  none,  // a centre crop, like torchvision's Resize and CenterCrop
  flip,  // a centre crop, flipped horizontally half of the time
  crop,  // like RandomResizedCrop and RandomHorizontalFlip
};

struct ImageOptions {
  int size = 224;
  Augment augment = Augment::none;
  // The fraction of the image's shorter side that the centre crop covers.
  double crop_fraction = 0.875;
  // The smallest fraction of the image's area that a random crop covers.
  double min_crop = 0.08;
  // The normalisation of red, green and blue, for pixel values from 0 to 1. The defaults are
  // ImageNet's.
  std::array<float, 3> mean{0.485F, 0.456F, 0.406F};
  std::array<float, 3> stddev{0.229F, 0.224F, 0.225F};
  // Store batches in NHWC layout, to match DataParallelOptions::channels_last.
  bool channels_last = false;
  // Bytes of cache. Files are cached first; decoded images get the rest. Batches are the same with
  // or without the cache.
  std::int64_t cache_bytes = 0;
  std::int64_t max_pixels = default_max_pixels;
  // Throw when a file is not a usable image, instead of leaving it out of its batch.
  bool strict = false;
};

}  // namespace inspan

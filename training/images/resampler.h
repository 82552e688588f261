#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "images/crop.h"

namespace inspan {

// Where a sample goes, and the map from a channel's 0 to 255 onto its values. Strides count values.
// Bytes drop their fraction.
struct Canvas {
  std::variant<float*, std::uint8_t*> data;
  std::ptrdiff_t channel_stride = 0;
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t pixel_stride = 0;
  std::array<float, 3> scale{};
  std::array<float, 3> offset{};
};

// Along one axis: each output is a weighted sum of `count` inputs from its first.
struct Taps {
  int count = 0;
  std::vector<int> first;
  std::vector<float> weights;
};

// Resizes a crop to a square with an antialiasing bilinear filter, as Pillow does, but without
// rounding to 8 bits.
class Resampler {
 public:
  // `image` is the whole image after shrinking, and `crop` is from before.
  Resampler(const Rect& image, const Crop& crop, int shrink, int size);

  Rect needed_area() const;
  void draw(const Pixels& pixels, Canvas canvas) const;

 private:
  Taps across_;
  Taps down_;
  bool is_transposed_;
};

}  // namespace inspan

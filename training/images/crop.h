#pragma once

#include <cstdint>

#include "images/codec.h"

namespace inspan {

// A stretch along one axis, in pixels. It may start and end within one.
struct Stretch {
  double start = 0;
  double length = 0;
  bool is_reversed = false;
};

// The part of a stored image that becomes a sample, and which way round.
struct Crop {
  Stretch x;
  Stretch y;
  bool is_transposed = false;  // stored rows become the sample's columns
};

Crop whole_crop(const ImageHeader& header);
// What is left of resizing the shorter side to `resized`, and cropping `size` around the centre.
Crop centre_crop(const ImageHeader& header, int size, int resized);
// From a share of the area to all of it, with sides from 3:4 to 4:3.
Crop random_crop(const ImageHeader& header, double least_area, std::uint64_t seed);
// Swaps the sample's left and right.
Crop mirrored(Crop crop);

// The largest that leaves the crop at least `size` pixels each way.
int shrink_for(const ImageHeader& header, const Crop& crop, int size);

}  // namespace inspan

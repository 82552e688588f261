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
struct Window {
  Stretch x;
  Stretch y;
  bool is_transposed = false;  // stored rows become the sample's columns
};

Window whole_window(const ImageHeader& header);
// What is left of resizing the shorter side to `resized`, and cropping `size` around the centre.
Window centre_window(const ImageHeader& header, int size, int resized);
// From a share of the area to all of it, with sides from 3:4 to 4:3.
Window random_window(const ImageHeader& header, double least_area, std::uint64_t seed);
// Swaps the sample's left and right.
Window mirrored(Window window);

// The largest that leaves the window at least `size` pixels each way.
int shrink_for(const ImageHeader& header, const Window& window, int size);

}  // namespace inspan

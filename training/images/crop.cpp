#include "images/crop.h"

#include <algorithm>
#include <cmath>

#include "core/order.h"

namespace inspan {
namespace {

struct Sides {
  double width;
  double height;
};

bool lies_on_its_side(const ImageHeader& header) {
  return header.orientation >= 5;
}

Sides upright_sides(const ImageHeader& header) {
  Sides sides{static_cast<double>(header.width), static_cast<double>(header.height)};
  if (lies_on_its_side(header)) std::swap(sides.width, sides.height);
  return sides;
}

// From stretches of the upright image.
Crop as_stored(const ImageHeader& header, Stretch x, Stretch y) {
  const auto reverse = [](Stretch& stretch, int side) {
    stretch = {side - stretch.start - stretch.length, stretch.length, true};
  };
  const int turn = header.orientation;
  if (lies_on_its_side(header)) std::swap(x, y);
  if (turn == 2 || turn == 3 || turn == 7 || turn == 8) reverse(x, header.width);
  if (turn == 3 || turn == 4 || turn == 6 || turn == 7) reverse(y, header.height);
  return {x, y, lies_on_its_side(header)};
}

}  // namespace

Crop whole_crop(const ImageHeader& header) {
  const Sides sides = upright_sides(header);
  return as_stored(header, {0, sides.width}, {0, sides.height});
}

Crop centre_crop(const ImageHeader& header, int size, int resized) {
  const Sides sides = upright_sides(header);
  // Rounded as torchvision does: the longer side down, and the offset to the even neighbour.
  const auto centre = [&](double side) {
    const double scaled = std::floor(resized * side / std::min(sides.width, sides.height));
    return Stretch{std::nearbyint((scaled - size) / 2) * side / scaled, size * side / scaled};
  };
  return as_stored(header, centre(sides.width), centre(sides.height));
}

Crop random_crop(const ImageHeader& header, double least_area, std::uint64_t seed) {
  constexpr double widest = 4.0 / 3;
  constexpr int attempts = 10;
  const Sides sides = upright_sides(header);
  std::mt19937_64 engine(seed);
  const auto between = [&](double low, double high) {
    return low + ((high - low) * draw_fraction(engine));
  };
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const double area = sides.width * sides.height * between(least_area, 1);
    const double ratio = std::pow(widest, between(-1, 1));
    const double width = std::round(std::sqrt(area * ratio));
    const double height = std::round(std::sqrt(area / ratio));
    if (width < 1 || height < 1 || width > sides.width || height > sides.height) continue;
    const double left = std::floor(between(0, sides.width - width + 1));
    const double top = std::floor(between(0, sides.height - height + 1));
    return as_stored(header, {left, width}, {top, height});
  }
  const auto centre = [](double side, double other) {
    const double length = std::min(side, std::round(other * widest));
    return Stretch{std::floor((side - length) / 2), length};
  };
  return as_stored(header, centre(sides.width, sides.height), centre(sides.height, sides.width));
}

Crop mirrored(Crop crop) {
  Stretch& across = crop.is_transposed ? crop.y : crop.x;
  across.is_reversed = !across.is_reversed;
  return crop;
}

int shrink_for(const ImageHeader& header, const Crop& crop, int size) {
  int shrink = header.most_shrink;
  while (shrink > 1 && std::min(crop.x.length, crop.y.length) < size * shrink) shrink /= 2;
  return shrink;
}

}  // namespace inspan

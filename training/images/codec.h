#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/error.h"

namespace inspan {

// A fault of one file, which a run can go on without. The message leaves out its path.
class BadImage : public Error {
 public:
  using Error::Error;
};

struct ImageHeader {
  int width = 0;  // as stored
  int height = 0;
  int orientation = 1;  // EXIF's, from 1 to 8
  int most_shrink = 1;  // decoding can divide the sides by powers of two up to this
};

// A side of an image that is decoded at a reduced scale.
constexpr int shrunk(int side, int shrink) {
  return (side + shrink - 1) / shrink;
}

struct Rect {
  int left = 0;
  int top = 0;
  int right = 0;  // past the end, as is `bottom`
  int bottom = 0;

  int width() const { return right - left; }
  int height() const { return bottom - top; }
  std::size_t rgb_bytes() const { return std::size_t{3} * width() * height(); }
};

// Part of an image, in rows of 8-bit RGB.
class Pixels {
 public:
  explicit Pixels(const Rect& area)
      // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would clear it first
      : area_(area), data_(std::make_unique_for_overwrite<std::uint8_t[]>(area.rgb_bytes())) {}

  const Rect& area() const { return area_; }
  // In the coordinates of the whole image.
  std::uint8_t* at(int x, int y) const {
    return data_.get() + (((std::ptrdiff_t{y - area_.top} * area_.width()) + x - area_.left) * 3);
  }
  std::uint8_t* row(int y) const { return at(area_.left, y); }

 private:
  Rect area_;
  std::unique_ptr<std::uint8_t[]> data_;  // NOLINT(modernize-avoid-c-arrays)
};

// Both throw BadImage.
struct Codec {
  // Also refuses a file that was cut short, which decoding only a part of it would miss.
  ImageHeader (*read_header)(std::string_view bytes);
  // At least `area` of the shrunk image, with the very pixels that decoding all of it gives.
  Pixels (*decode)(std::string_view bytes, const Rect& area, int shrink);
};

extern const Codec bmp_codec;
extern const Codec jpeg_codec;
extern const Codec png_codec;
extern const Codec tiff_codec;
extern const Codec webp_codec;

}  // namespace inspan

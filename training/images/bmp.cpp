#include <leptonica/allheaders.h>

#include <algorithm>
#include <cstdlib>

#include <climits>

#include "images/codec.h"
#include "images/exif.h"

namespace inspan {
namespace {

// Leptonica has no call that reads only the header of a BMP.
ImageHeader read_bmp_header(std::string_view bytes) {
  const auto field = [&](std::size_t offset, std::size_t width) -> std::int64_t {
    return static_cast<std::int32_t>(number_at(bytes, offset, width, /*is_big_endian=*/false));
  };
  if (bytes.size() < 54 || field(14, 4) < 40 || field(18, 4) < 0 || field(10, 4) < 54 ||
      field(10, 4) > std::ssize(bytes))
    throw BadImage("it is a damaged or unsupported BMP");
  const std::int64_t width = field(18, 4);
  // It is negative where the rows go from the top down.
  const std::int64_t height = std::min<std::int64_t>(std::abs(field(22, 4)), INT_MAX);
  const std::int64_t depth = field(28, 2);
  constexpr int bit_fields = 3;
  const bool has_usual_masks = field(30, 4) == bit_fields && depth == 32 &&
                               field(54, 4) == 0xff0000 && field(58, 4) == 0xff00 &&
                               field(62, 4) == 0xff;
  if ((field(30, 4) != 0 && !has_usual_masks) || depth == 16)
    throw BadImage("it is a compressed or 16-bit BMP, which is not read");
  const std::int64_t row_bytes = ((width * depth) + 31) / 32 * 4;
  if (height > 0 && (std::ssize(bytes) - field(10, 4)) / height < row_bytes)
    throw BadImage("it is cut short");
  return {.width = static_cast<int>(width), .height = static_cast<int>(height)};
}

Pixels decode_bmp(std::string_view bytes, const Rect& area, int /*shrink*/) {
  // It would print its complaints.
  [[maybe_unused]] static const int severity = setMsgSeverity(L_SEVERITY_NONE);
  const auto owned = [](PIX* image) {
    if (image == nullptr) throw BadImage("it is a damaged or unsupported BMP");
    return std::unique_ptr<PIX, void (*)(PIX*)>(image, [](PIX* gone) { pixDestroy(&gone); });
  };
  // It refuses bit fields, and those that have come this far describe plain pixels.
  std::string plain;
  if (number_at(bytes, 30, 4, /*is_big_endian=*/false) != 0) {
    plain.append(bytes.substr(0, 54))
        .append(bytes.substr(number_at(bytes, 10, 4, /*is_big_endian=*/false)));
    // Where the pixels start, the size of the second header, and the compression.
    bytes = plain.replace(10, 8, "\x36\0\0\0\x28\0\0\0", 8).replace(30, 4, 4, '\0');
  }
  const auto stored =
      owned(pixReadMemBmp(reinterpret_cast<const l_uint8*>(bytes.data()), bytes.size()));
  const auto image = owned(pixConvertTo32(stored.get()));
  if (pixGetWidth(image.get()) < area.right || pixGetHeight(image.get()) < area.bottom)
    throw BadImage("it is a damaged or unsupported BMP");
  Pixels pixels(area);
  for (int y = area.top; y < area.bottom; ++y) {
    const l_uint32* row = pixGetData(image.get()) + (std::ptrdiff_t{y} * pixGetWpl(image.get()));
    std::uint8_t* rgb = pixels.row(y);
    for (int x = area.left; x < area.right; ++x) {
      for (const int shift : {L_RED_SHIFT, L_GREEN_SHIFT, L_BLUE_SHIFT}) *rgb++ = row[x] >> shift;
    }
  }
  return pixels;
}

}  // namespace

const Codec bmp_codec{read_bmp_header, decode_bmp};

}  // namespace inspan

#include <png.h>

#include <algorithm>

#include <climits>

#include "images/codec.h"
#include "images/exif.h"

namespace inspan {
namespace {

// libpng would have to inflate the image to reach the chunks after it.
ImageHeader read_png_header(std::string_view bytes) {
  const auto side_at = [&](std::size_t offset) {
    return static_cast<int>(std::min<std::uint32_t>(number_at(bytes, offset, 4, true), INT_MAX));
  };
  ImageHeader header{.width = side_at(16), .height = side_at(20)};
  constexpr std::size_t signature = 8;
  constexpr std::size_t frame = 12;  // length, type and checksum
  for (std::size_t at = signature; at + frame <= bytes.size();) {
    const std::size_t length = number_at(bytes, at, 4, true);
    const std::string_view type = bytes.substr(at + 4, 4);
    if (at == signature && type != "IHDR") throw BadImage("it is a damaged or unsupported PNG");
    if (type == "IEND") return header;
    if (type == "eXIf") header.orientation = exif_orientation(bytes.substr(at + 8, length));
    at += frame + length;
  }
  throw BadImage("it is cut short");
}

// Its callbacks throw, as JpegReader's do.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes) : unread_(bytes) {
    if (info == nullptr) throw std::bad_alloc();
    png_set_read_fn(png, &unread_, [](png_structp self, png_bytep into, std::size_t count) {
      auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(self));
      if (rest.size() < count) throw BadImage("it is cut short");
      rest.remove_prefix(rest.copy(reinterpret_cast<char*>(into), count));
    });
    // Text and colour profiles would be inflated for nothing.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp /*png*/, const char* text) {
        throw BadImage("it is a damaged or unsupported PNG ({})", text);
      },
      [](png_structp /*png*/, const char* /*warning*/) {});
  png_infop info = png_create_info_struct(png);

 private:
  std::string_view unread_;
};

Pixels decode_png(std::string_view bytes, const Rect& area, int /*shrink*/) {
  const PngReader reader(bytes);
  png_read_info(reader.png, reader.info);
  png_set_expand(reader.png);
  png_set_strip_16(reader.png);
  png_set_strip_alpha(reader.png);
  png_set_gray_to_rgb(reader.png);
  const int passes = png_set_interlace_handling(reader.png);
  png_read_update_info(reader.png, reader.info);
  const auto width = static_cast<int>(png_get_image_width(reader.png, reader.info));
  const auto height = static_cast<int>(png_get_image_height(reader.png, reader.info));
  // Each row rests on the one above. All are read, since only the last checksum shows damage.
  Pixels pixels({.top = area.top, .right = width, .bottom = area.bottom});
  for (int pass = 0; pass < passes; ++pass) {
    for (int y = 0; y < height; ++y)
      png_read_row(reader.png, y >= area.top && y < area.bottom ? pixels.row(y) : nullptr, nullptr);
  }
  return pixels;
}

}  // namespace

const Codec png_codec{read_png_header, decode_png};

}  // namespace inspan

#include <webp/decode.h>

#include <algorithm>

#include "images/codec.h"
#include "images/exif.h"

namespace inspan {
namespace {

void check_webp(VP8StatusCode status) {
  if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status == VP8_STATUS_NOT_ENOUGH_DATA) throw BadImage("it is cut short");
  if (status != VP8_STATUS_OK) throw BadImage("it is a damaged or unsupported WebP");
}

const std::uint8_t* webp_data(std::string_view bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes.data());
}

ImageHeader read_webp_header(std::string_view bytes) {
  constexpr std::size_t frame = 8;  // a chunk's type and length
  if (bytes.size() < frame + number_at(bytes, 4, 4, false)) throw BadImage("it is cut short");
  WebPBitstreamFeatures features{};
  check_webp(WebPGetFeatures(webp_data(bytes), bytes.size(), &features));
  if (features.has_animation != 0) throw BadImage("it is an animation");
  ImageHeader header{.width = features.width, .height = features.height};
  for (std::size_t at = frame + 4; at + frame <= bytes.size();) {
    const std::size_t length = number_at(bytes, at + 4, 4, false);
    if (bytes.substr(at, 4) == "EXIF")
      header.orientation = exif_orientation(bytes.substr(at + frame, length));
    at += frame + length + (length % 2);
  }
  return header;
}

Pixels decode_webp(std::string_view bytes, const Rect& area, int /*shrink*/) {
  WebPDecoderConfig config{};
  if (WebPInitDecoderConfig(&config) == 0) throw Error("libwebp does not match its header");
  check_webp(WebPGetFeatures(webp_data(bytes), bytes.size(), &config.input));
  // Colour has half the resolution and is interpolated, so a crop needs an even start and a margin.
  constexpr int margin = 2;
  const Rect crop{.left = std::max(area.left - margin, 0) / 2 * 2,
                  .top = std::max(area.top - margin, 0) / 2 * 2,
                  .right = std::min(area.right + margin, config.input.width),
                  .bottom = std::min(area.bottom + margin, config.input.height)};
  Pixels pixels(crop);
  config.options.use_cropping = 1;
  config.options.crop_left = crop.left;
  config.options.crop_top = crop.top;
  config.options.crop_width = crop.width();
  config.options.crop_height = crop.height();
  config.output.colorspace = MODE_RGB;
  config.output.is_external_memory = 1;
  config.output.u.RGBA = {pixels.row(crop.top), 3 * crop.width(), crop.rgb_bytes()};
  check_webp(WebPDecode(webp_data(bytes), bytes.size(), &config));
  return pixels;
}

}  // namespace

const Codec webp_codec{read_webp_header, decode_webp};

}  // namespace inspan

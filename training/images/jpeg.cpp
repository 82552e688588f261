#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <vector>

// These need <cstdio>, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "images/codec.h"
#include "images/exif.h"

namespace inspan {
namespace {

// Each is a pass over the whole image, and a tiny file can hold thousands.
constexpr int most_scans = 500;

// Its callbacks throw through libjpeg, which is safe on x86-64, where C has unwind tables too.
class JpegReader {
 public:
  explicit JpegReader(std::string_view bytes) {
    info.err = jpeg_std_error(&errors_);
    errors_.error_exit = fail;
    errors_.emit_message = [](j_common_ptr common, int /*level*/) {
      // After these the rest would be grey. Other warnings are about what cameras commonly write.
      const int code = common->err->msg_code;
      if (code == JWRN_HIT_MARKER || code == JWRN_JPEG_EOF) fail(common);
    };
    jpeg_create_decompress(&info);
    progress_.progress_monitor = [](j_common_ptr common) {
      if (reinterpret_cast<j_decompress_ptr>(common)->input_scan_number > most_scans)
        throw BadImage("it has more than {} scans", most_scans);
    };
    info.progress = &progress_;
    jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info); }

  // One row as 8-bit samples.
  void read_row(std::uint8_t* row) {
#if LIBJPEG_TURBO_VERSION_NUMBER >= 3000000
    if (info.data_precision == 12) {
      deep_row_.resize(std::size_t{info.output_width} * info.output_components);
      J12SAMPROW deep = deep_row_.data();
      jpeg12_read_scanlines(&info, &deep, 1);
      std::ranges::transform(deep_row_, row, [](int sample) { return sample >> 4; });
      return;
    }
#endif
    jpeg_read_scanlines(&info, &row, 1);
  }

  jpeg_decompress_struct info{};

 private:
  [[noreturn]] static void fail(j_common_ptr common) {
    if (common->err->msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    if (common->err->msg_code == JWRN_JPEG_EOF) throw BadImage("it is cut short");
    std::array<char, JMSG_LENGTH_MAX> text{};
    common->err->format_message(common, text.data());
    throw BadImage("it is a damaged or unsupported JPEG ({})", text.data());
  }

  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::vector<std::int16_t> deep_row_;
};

// Only such a file is decoded in part, or at a reduced scale.
bool is_ordinary(const jpeg_decompress_struct& info) {
  // A lossless JPEG has no quantisation table.
  return info.data_precision == 8 &&
         std::ranges::any_of(info.quant_tbl_ptrs, [](auto* table) { return table != nullptr; });
}

ImageHeader read_jpeg_header(std::string_view bytes) {
  JpegReader reader(bytes);
  auto& info = reader.info;
  jpeg_save_markers(&info, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header(&info, TRUE);
  // Coded data never holds the end marker. Phones put a video or more images after it.
  if (!bytes.ends_with("\xff\xd9") &&
      memmem(info.src->next_input_byte, info.src->bytes_in_buffer, "\xff\xd9", 2) == nullptr) {
    throw BadImage("it is cut short");
  }
  ImageHeader header{.width = static_cast<int>(info.image_width),
                     .height = static_cast<int>(info.image_height),
                     .most_shrink = is_ordinary(info) ? 8 : 1};
  for (const auto* marker = info.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view block(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (!block.starts_with(exif_prefix)) continue;
    header.orientation = exif_orientation(block);
    break;
  }
  return header;
}

// Inks are stored inverted, as Photoshop began to.
void inks_to_rgb(const std::vector<std::uint8_t>& inks, std::uint8_t* rgb) {
  for (std::size_t at = 0; at < inks.size(); at += 4) {
    for (int ink = 0; ink < 3; ++ink) *rgb++ = ((inks[at + ink] * inks[at + 3]) + 127) / 255;
  }
}

Pixels decode_jpeg(std::string_view bytes, const Rect& area, int shrink) {
  JpegReader reader(bytes);
  auto& info = reader.info;
  jpeg_read_header(&info, TRUE);
  const bool has_inks = info.num_components == 4;
  info.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
  info.scale_num = 1;
  info.scale_denom = shrink;
  jpeg_start_decompress(&info);
  JDIMENSION left = 0;
  if (is_ordinary(info)) {
    // Colour is interpolated, so it is wrong at the edges of a crop.
    constexpr int margin = 4;
    left = std::max(area.left - margin, 0);
    JDIMENSION width = std::min<JDIMENSION>(area.right + margin, info.output_width) - left;
    jpeg_crop_scanline(&info, &left, &width);
    if (area.top > 0) jpeg_skip_scanlines(&info, area.top);
  }
  Pixels pixels({.left = static_cast<int>(left),
                 .top = static_cast<int>(info.output_scanline),
                 .right = static_cast<int>(left + info.output_width),
                 .bottom = area.bottom});
  std::vector<std::uint8_t> inks(has_inks ? 4 * info.output_width : 0);
  for (int y = pixels.area().top; y < area.bottom; ++y) {
    reader.read_row(has_inks ? inks.data() : pixels.row(y));
    inks_to_rgb(inks, pixels.row(y));
  }
  return pixels;
}

}  // namespace

const Codec jpeg_codec{read_jpeg_header, decode_jpeg};

}  // namespace inspan

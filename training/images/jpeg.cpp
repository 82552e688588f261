#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <deque>
#include <optional>
#include <span>
#include <vector>

// These need <cstdio>, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "images/codec.h"
#include "images/exif.h"
#include "images/huffman.h"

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
    const int bits = info.data_precision;
    const std::span samples(row, std::size_t{info.output_width} * info.output_components);
    if (bits <= 8) {
      jpeg_read_scanlines(&info, &row, 1);
      if (bits == 8) return;
      for (auto& sample : samples) sample = sample * 255 / ((1 << bits) - 1);
      return;
    }
#if LIBJPEG_TURBO_VERSION_NUMBER >= 3000000
    deep_row_.resize(samples.size());
    J16SAMPROW deep = deep_row_.data();
    if (bits > 12) {
      jpeg16_read_scanlines(&info, &deep, 1);
    } else {
      jpeg12_read_scanlines(&info, reinterpret_cast<J12SAMPARRAY>(&deep), 1);
    }
    std::ranges::transform(deep_row_, row, [&](int sample) { return sample >> (bits - 8); });
#endif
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
  std::vector<std::uint16_t> deep_row_;
};

// Only such a file is decoded in part, or at a reduced scale.
bool is_ordinary(const jpeg_decompress_struct& info) {
  // A lossless JPEG has no quantisation table.
  return info.data_precision == 8 &&
         std::ranges::any_of(info.quant_tbl_ptrs, [](auto* table) { return table != nullptr; });
}

// Most files have the standard's tables, so each thread keeps those that it has used last.
std::shared_ptr<const HuffmanTable> huffman_table(const JHUFF_TBL& given, bool is_dc) {
  thread_local std::deque<std::shared_ptr<const HuffmanTable>> recent;
  const auto counts = std::span(given.bits).subspan<1>();
  for (const auto& table : recent) {
    if (table->is_made_of(counts, given.huffval, is_dc)) return table;
  }
  if (recent.size() == 8) recent.pop_front();
  return recent.emplace_back(std::make_shared<const HuffmanTable>(counts, given.huffval, is_dc));
}

// Puts our Huffman decoder in the place of libjpeg's, once that has checked the tables. libjpeg has
// no public call for this, so it is done only for the releases whose layout the tests have met.
void decode_with(std::optional<ScanDecoder>& decoder, jpeg_decompress_struct& info) {
#if LIBJPEG_TURBO_VERSION_NUMBER / 1000 == 3002
  if (!is_ordinary(info) || info.arith_code != 0 || jpeg_has_multiple_scans(&info) != 0) return;
  std::vector<BlockCoding> unit;
  for (const int number : std::span(info.MCU_membership).first(info.blocks_in_MCU)) {
    const jpeg_component_info& component = *info.cur_comp_info[number];
    unit.push_back({number,
                    huffman_table(*info.dc_huff_tbl_ptrs[component.dc_tbl_no], /*is_dc=*/true),
                    huffman_table(*info.ac_huff_tbl_ptrs[component.ac_tbl_no], /*is_dc=*/false)});
  }
  const std::string_view data(reinterpret_cast<const char*>(info.src->next_input_byte),
                              info.src->bytes_in_buffer);
  info.client_data = &decoder.emplace(data, std::move(unit), info.restart_interval);
  // How jpeg_entropy_decoder starts.
  struct Methods {
    void (*start_pass)(j_decompress_ptr);
    boolean (*decode_mcu)(j_decompress_ptr, JBLOCKROW*);
  };
  reinterpret_cast<Methods*>(info.entropy)->decode_mcu = [](j_decompress_ptr self,
                                                            JBLOCKROW* blocks) -> boolean {
    static_cast<ScanDecoder*>(self->client_data)->decode_unit(blocks);
    return TRUE;
  };
#else
  std::ignore = std::tie(decoder, info, huffman_table);
#endif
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

void grey_to_rgb(const std::vector<std::uint8_t>& greys, std::uint8_t* rgb) {
  for (const std::uint8_t grey : greys) rgb = std::fill_n(rgb, 3, grey);
}

Pixels read_jpeg(std::string_view bytes, const Rect& area, int shrink, bool may_be_regular) {
  JpegReader reader(bytes);
  auto& info = reader.info;
  jpeg_read_header(&info, TRUE);
  const bool has_inks = info.num_components == 4;
  // libjpeg converts no colours in a lossless file.
  const bool stays_grey = info.num_components == 1 && !is_ordinary(info);
  info.out_color_space = has_inks ? JCS_CMYK : stays_grey ? JCS_GRAYSCALE : JCS_RGB;
  info.scale_num = 1;
  info.scale_denom = shrink;
  jpeg_start_decompress(&info);
  std::optional<ScanDecoder> decoder;
  if (may_be_regular) decode_with(decoder, info);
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
  std::vector<std::uint8_t> other(
      has_inks || stays_grey ? info.output_components * info.output_width : 0);
  for (int y = pixels.area().top; y < area.bottom; ++y) {
    reader.read_row(other.empty() ? pixels.row(y) : other.data());
    (has_inks ? inks_to_rgb : grey_to_rgb)(other, pixels.row(y));
  }
  return pixels;
}

Pixels decode_jpeg(std::string_view bytes, const Rect& area, int shrink) {
  try {
    return read_jpeg(bytes, area, shrink, /*may_be_regular=*/true);
  } catch (const IrregularScan&) {
    return read_jpeg(bytes, area, shrink, /*may_be_regular=*/false);
  }
}

}  // namespace

const Codec jpeg_codec{read_jpeg_header, decode_jpeg};

}  // namespace inspan

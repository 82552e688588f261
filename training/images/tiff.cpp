#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

#include <climits>

#include "images/codec.h"

namespace inspan {
namespace {

// The first page of a TIFF file in memory.
class TiffReader {
 public:
  // libtiff refuses some uncompressed tiles unless the file is mapped. If it is, reading past its
  // end goes unseen here, and so is not told apart from other damage.
  TiffReader(std::string_view bytes, bool is_mapped) : bytes_(bytes) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    // A tiny file can ask for tiles of any size.
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 1 << 30);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), note_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    tiff_.reset(TIFFClientOpenExt(
        "TIFF", is_mapped ? "r" : "rm", this, read,
        /*write*/ [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; }, seek,
        /*close*/ [](thandle_t) { return 0; },
        /*size*/ [](thandle_t self) -> toff_t { return of(self).bytes_.size(); }, map,
        /*unmap*/ [](thandle_t, void*, toff_t) {}, options.get()));
    if (!tiff_) fail();
  }
  TiffReader(const TiffReader&) = delete;
  TiffReader& operator=(const TiffReader&) = delete;
  ~TiffReader() = default;

  TIFF* get() const { return tiff_.get(); }

  template <typename Value>
  Value field(std::uint32_t tag) const {
    Value value = 0;
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

  // Where libtiff describes a fault in place of calling its handler.
  char* complaint() { return complaint_.data(); }
  [[noreturn]] void fail() const {
    if (has_run_out_) throw BadImage("it is cut short");
    throw BadImage("it is a damaged or unsupported TIFF ({})", complaint_.data());
  }

 private:
  static TiffReader& of(thandle_t self) { return *static_cast<TiffReader*>(self); }

  static tmsize_t read(thandle_t handle, void* into, tmsize_t count) {
    TiffReader& self = of(handle);
    const std::size_t start = std::min<std::size_t>(self.place_, self.bytes_.size());
    const auto copied =
        static_cast<tmsize_t>(self.bytes_.copy(static_cast<char*>(into), count, start));
    self.place_ += copied;
    if (copied < count) self.has_run_out_ = true;
    return copied;
  }

  static int map(thandle_t self, void** start, toff_t* size) {
    *start = const_cast<char*>(of(self).bytes_.data());
    *size = of(self).bytes_.size();
    return 1;
  }

  static toff_t seek(thandle_t handle, toff_t offset, int from) {
    TiffReader& self = of(handle);
    const toff_t base = from == SEEK_SET ? 0 : from == SEEK_CUR ? self.place_ : self.bytes_.size();
    return self.place_ = base + offset;
  }

  static int note_error(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                        va_list values) {
    auto& text = of(self).complaint_;
    if (text.front() == '\0') std::vsnprintf(text.data(), text.size(), format, values);
    return 1;
  }

  std::string_view bytes_;
  toff_t place_ = 0;
  bool has_run_out_ = false;
  std::array<char, 1024> complaint_{};  // the size that TIFFRGBAImageBegin demands
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

ImageHeader read_tiff_header(std::string_view bytes) {
  const TiffReader reader(bytes, /*is_mapped=*/false);
  TIFF* const tiff = reader.get();
  if (reader.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT)
    throw BadImage("it is a TIFF of signed or floating-point values, whose range is not known");
  // The Python loader is built without that codec, and both loaders skip the same files.
  if (reader.field<std::uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_LERC)
    throw BadImage("it is a TIFF with LERC compression, which is not read");
  // libtiff would show only the first band, and misplaces the pixels of grey tiles with alpha.
  const int bands = reader.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const bool is_grey = reader.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC) <= PHOTOMETRIC_MINISBLACK;
  if (is_grey && bands > (TIFFIsTiled(tiff) != 0 ? 1 : 2))
    throw BadImage("it is a TIFF of {} bands that are not marked as colours", bands);
  const auto pieces = TIFFIsTiled(tiff) != 0 ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
  for (std::uint32_t piece = 0; piece < pieces; ++piece) {
    const std::uint64_t size = TIFFGetStrileByteCount(tiff, piece);
    if (size == 0 || size > bytes.size() || TIFFGetStrileOffset(tiff, piece) > bytes.size() - size)
      throw BadImage("it is cut short");
  }
  const auto side = [&](std::uint32_t tag) {
    return static_cast<int>(std::min<std::uint32_t>(reader.field<std::uint32_t>(tag), INT_MAX));
  };
  return {.width = side(TIFFTAG_IMAGEWIDTH),
          .height = side(TIFFTAG_IMAGELENGTH),
          .orientation = std::clamp<int>(reader.field<std::uint16_t>(TIFFTAG_ORIENTATION), 1, 8)};
}

// libtiff multiplies the colours by a plain alpha channel, but leaves them where it is told that
// this has been done.
void ignore_alpha(TIFF* tiff) {
  std::uint16_t count = 0;
  const std::uint16_t* kinds = nullptr;
  if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds) == 0 || count == 0) return;
  const std::vector<std::uint16_t> multiplied(count, EXTRASAMPLE_ASSOCALPHA);
  TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, count, multiplied.data());
}

Pixels decode_tiff(std::string_view bytes, const Rect& area, int /*shrink*/) {
  TiffReader reader(bytes, /*is_mapped=*/true);
  ignore_alpha(reader.get());
  TIFFRGBAImage image{};
  if (TIFFRGBAImageBegin(&image, reader.get(), /*stoponerr=*/1, reader.complaint()) == 0)
    reader.fail();
  const std::unique_ptr<TIFFRGBAImage, void (*)(TIFFRGBAImage*)> end(&image, TIFFRGBAImageEnd);
  image.req_orientation = image.orientation;  // as stored
  // All of it, since a crop may cut through a block of subsampled colour.
  std::vector<std::uint32_t> raster(std::size_t{image.width} * image.height);
  if (TIFFRGBAImageGet(&image, raster.data(), image.width, image.height) == 0) reader.fail();
  Pixels pixels(area);
  for (int y = area.top; y < area.bottom; ++y) {
    std::uint8_t* rgb = pixels.row(y);
    for (int x = area.left; x < area.right; ++x) {
      const std::uint32_t colour = raster[(std::size_t{image.width} * y) + x];
      for (const auto value : {TIFFGetR(colour), TIFFGetG(colour), TIFFGetB(colour)})
        *rgb++ = value;
    }
  }
  return pixels;
}

}  // namespace

const Codec tiff_codec{read_tiff_header, decode_tiff};

}  // namespace inspan

#include "images/image_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/units.h"

namespace inspan {
namespace {

constexpr Bytes largest_file = gibibyte;
constexpr std::size_t signature_size = 16;

std::string read_image_bytes(const Path& file, bool only_signature) {
  const Fd in(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!in && (errno == ENOENT || errno == EACCES || errno == ELOOP || errno == ENOTDIR))
    throw BadImage("it cannot be opened ({})", errno_text());
  struct stat status{};
  if (!in || fstat(in.get(), &status) != 0) throw_errno("read " + file.string());
  if (!S_ISREG(status.st_mode)) throw BadImage("it is not a file");
  if (only_signature) return read_up_to(in.get(), signature_size, file);
  if (std::cmp_greater(status.st_size, largest_file))
    throw BadImage("it is larger than {}", format_bytes(largest_file));
  return read_up_to(in.get(), status.st_size, file);
}

const Codec& codec_for(std::string_view bytes) {
  const auto has = [&](std::size_t offset, std::string_view mark) {
    return bytes.substr(std::min(offset, bytes.size())).starts_with(mark);
  };
  if (has(0, "\xff\xd8\xff")) return jpeg_codec;
  if (has(0, "\x89PNG\r\n\x1a\n")) return png_codec;
  if (has(0, "RIFF") && has(8, "WEBP")) return webp_codec;
  if (has(0, "BM")) return bmp_codec;
  // The last two are BigTIFF.
  if (has(0, "II*") || has(0, {"MM\0*", 4}) || has(0, "II+") || has(0, {"MM\0+", 4}))
    return tiff_codec;
  if (bytes.empty()) throw BadImage("it is empty");
  struct Other {
    std::size_t offset;
    std::string_view mark;
    std::string_view kind;
  };
  constexpr std::array<Other, 6> others{{{0, "GIF8", "a GIF"},
                                         {4, "ftyphei", "a HEIC"},
                                         {4, "ftypavi", "an AVIF"},
                                         {0, "<!", "a web page"},
                                         {0, "<html", "a web page"},
                                         {0, "version https", "a Git LFS pointer"}}};
  for (const auto& other : others) {
    if (has(other.offset, other.mark))
      throw BadImage("it is {}, not a JPEG, PNG, WebP, BMP or TIFF", other.kind);
  }
  throw BadImage("it is not a JPEG, PNG, WebP, BMP or TIFF");
}

}  // namespace

void check_signature(const Path& file) {
  codec_for(read_image_bytes(file, /*only_signature=*/true));
}

ImageFile::ImageFile(const Path& file, std::int64_t max_pixels)
    : bytes_(read_image_bytes(file, /*only_signature=*/false)),
      codec_(&codec_for(bytes_)),
      header_(codec_->read_header(bytes_)) {
  const std::int64_t pixels = std::int64_t{header_.width} * header_.height;
  if (pixels == 0) throw BadImage("it has no pixels");
  if (pixels > max_pixels) {
    throw BadImage("its {}x{} pixels are more than the limit of {}", header_.width, header_.height,
                   max_pixels);
  }
}

}  // namespace inspan

#pragma once

#include <string>

#include "core/files.h"
#include "images/codec.h"

namespace inspan {

// Throws BadImage unless the file starts as a format that is read does.
void check_signature(const Path& file);

// An image in memory, still coded. What is wrong with the file is thrown as BadImage. Failing
// storage is an ordinary Error, since it would have every file skipped.
class ImageFile {
 public:
  ImageFile(const Path& file, std::int64_t max_pixels);

  const ImageHeader& header() const { return header_; }
  std::size_t size() const { return bytes_.size(); }
  Rect whole(int shrink) const {
    return {.right = shrunk(header_.width, shrink), .bottom = shrunk(header_.height, shrink)};
  }
  Pixels decode(const Rect& area, int shrink) const { return codec_->decode(bytes_, area, shrink); }

 private:
  std::string bytes_;
  const Codec* codec_;
  ImageHeader header_;
};

}  // namespace inspan

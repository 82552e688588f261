#pragma once

#include <cstdint>
#include <mutex>

#include "images/image_cache.h"
#include "images/resampler.h"
#include "inspan/image_folder.h"
#include "inspan/image_options.h"

namespace inspan {

// Turns the files of an ImageFolder into samples. It is the whole of loading but for the tensors
// and the threads, and serves C++ and Python alike. Any number of threads may call it at once.
class ImageReader {
 public:
  ImageReader(ImageFolder folder, const ImageOptions& options);

  const ImageFolder& folder() const { return folder_; }
  const ImageOptions& options() const { return options_; }

  // Where a sample goes if its memory starts at `data`. Floats are normalised, and bytes rounded.
  Canvas canvas(float* data) const;
  Canvas canvas(std::uint8_t* data) const;

  // False if the file is skipped. Failures are not remembered, so that no batch depends on which
  // were loaded before it.
  bool draw(std::int64_t index, std::uint64_t seed, const Canvas& canvas);

  // Those of the folder, and those that have failed so far.
  SkippedFiles skipped() const;

 private:
  Canvas laid_out(Canvas canvas) const;
  std::shared_ptr<const ImageFile> open(std::int64_t index);
  std::shared_ptr<const Pixels> cached_pixels(std::int64_t index, const ImageFile& file,
                                              int shrink);
  Crop choose_crop(const ImageHeader& header, std::uint64_t seed) const;

  ImageFolder folder_;
  ImageOptions options_;
  ImageCache cache_;
  mutable std::mutex mutex_;
  SkippedFiles skipped_;
};

Error unusable_image(const std::string& file, std::string_view reason);

}  // namespace inspan

#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "inspan/dataset.h"
#include "inspan/image_folder.h"
#include "inspan/image_options.h"

namespace inspan {

// Loads JPEG, PNG, WebP, BMP and TIFF files as RGB, turned upright by their EXIF orientation. A
// batch has three tensors: the images as float32 [N, 3, size, size], their labels, and their
// indices in the ImageFolder.
class ImageDataset final : public Dataset {
 public:
  explicit ImageDataset(ImageFolder folder, const ImageOptions& options = {});
  ~ImageDataset() override;

  std::int64_t size() const override;
  std::vector<at::Tensor> load(const Share& share) const override;
  // Images are copied to a GPU as bytes and normalised there, so their values are rounded to 256
  // levels.
  std::vector<at::Tensor> load_compact(const Share& share, bool pinned) const override;
  std::vector<at::Tensor> expand(std::vector<at::Tensor> compact) const override;

  // The files that the ImageFolder skipped, and those that this process has failed to read so far.
  SkippedFiles skipped() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// Reads a whole image, turned upright, as uint8 [3, height, width]. The alpha channel is dropped.
at::Tensor read_image(const std::filesystem::path& file,
                      std::int64_t max_pixels = default_max_pixels);

}  // namespace inspan

#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>

#include "inspan/dataset.h"
#include "inspan/image_folder.h"

namespace inspan {

inline constexpr std::int64_t default_max_pixels = 128'000'000;

enum class Augment : std::uint8_t {
  none,  // a centre crop, like torchvision's Resize and CenterCrop
  flip,  // a centre crop, flipped horizontally half of the time
  crop,  // like RandomResizedCrop and RandomHorizontalFlip
};

struct ImageOptions {
  int size = 224;
  Augment augment = Augment::none;
  // The fraction of the image's shorter side that the centre crop covers.
  double crop_fraction = 0.875;
  // The smallest fraction of the image's area that a random crop covers.
  double min_crop = 0.08;
  // The normalisation of red, green and blue, for pixel values from 0 to 1. The defaults are
  // ImageNet's.
  std::array<float, 3> mean{0.485F, 0.456F, 0.406F};
  std::array<float, 3> stddev{0.229F, 0.224F, 0.225F};
  // Store batches in NHWC layout, to match DataParallelOptions::channels_last.
  bool channels_last = false;
  // Bytes of cache. Files are cached first; decoded images get the rest. Batches are the same with
  // or without the cache.
  std::int64_t cache_bytes = 0;
  std::int64_t max_pixels = default_max_pixels;
  // Throw when a file is not a usable image, instead of leaving it out of its batch.
  bool strict = false;
};

// Loads JPEG, PNG and WebP files as RGB, turned upright by their EXIF orientation. A batch has
// three tensors: the images as float32 [N, 3, size, size], their labels, and their indices in the
// ImageFolder.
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

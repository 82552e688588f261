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
  none,  // the centre, as torchvision's Resize and CenterCrop give it
  flip,  // the centre, mirrored half of the time
  crop,  // as RandomResizedCrop and RandomHorizontalFlip
};

struct ImageOptions {
  int size = 224;
  Augment augment = Augment::none;
  // How much of the shorter side the centre takes.
  double crop_fraction = 0.875;
  // The least share of the area that a random crop takes.
  double min_crop = 0.08;
  // Of red, green and blue, from 0 to 1. These are ImageNet's.
  std::array<float, 3> mean{0.485F, 0.456F, 0.406F};
  std::array<float, 3> stddev{0.229F, 0.224F, 0.225F};
  // The batch's layout in memory, as in DataParallelOptions.
  bool channels_last = false;
  // For files, and in what they leave, for decoded images. It changes no batch.
  std::int64_t cache_bytes = 0;
  std::int64_t max_pixels = default_max_pixels;
  // Throw for a file that is no usable image, rather than leave it out of its batch.
  bool strict = false;
};

// JPEG, PNG and WebP files, upright and in RGB. A batch has the images as float32 [N, 3, size,
// size], their labels, and their indices in the folder.
class ImageDataset final : public Dataset {
 public:
  explicit ImageDataset(ImageFolder folder, const ImageOptions& options = {});
  ~ImageDataset() override;

  std::int64_t size() const override;
  std::vector<at::Tensor> load(const Share& share) const override;
  // To a GPU, images travel as bytes and are normalised there, so they are rounded to 256 levels.
  std::vector<at::Tensor> load_compact(const Share& share, bool pinned) const override;
  std::vector<at::Tensor> expand(std::vector<at::Tensor> compact) const override;

  // The folder's, and those that this process has failed to read so far.
  SkippedFiles skipped() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// The whole image, upright, as uint8 [3, height, width]. Alpha is dropped.
at::Tensor read_image(const std::filesystem::path& file,
                      std::int64_t max_pixels = default_max_pixels);

}  // namespace inspan

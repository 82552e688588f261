#include "inspan/image_dataset.h"

#include <ATen/Functions.h>

#include <algorithm>
#include <cmath>

#include "base/terminal_text.h"
#include "images/image_cache.h"
#include "images/resampler.h"

namespace inspan {
namespace {

constexpr int largest_size = 16'384;

void check_options(const ImageOptions& options) {
  if (options.size < 1 || options.size > largest_size)
    throw Error("size must be from 1 to {} (got {})", largest_size, options.size);
  if (std::isnan(options.crop_fraction) || options.crop_fraction < 0.01 ||
      options.crop_fraction > 1)
    throw Error("crop_fraction must be from 0.01 to 1 (got {})", options.crop_fraction);
  if (std::isnan(options.min_crop) || options.min_crop <= 0 || options.min_crop > 1)
    throw Error("min_crop must be above 0 and at most 1 (got {})", options.min_crop);
  if (!std::ranges::all_of(options.stddev, [](float value) { return value > 0; }))
    throw Error("each stddev must be above 0");
  if (options.cache_bytes < 0 || options.max_pixels < 1)
    throw Error("cache_bytes cannot be negative, and max_pixels must be at least 1");
}

at::MemoryFormat layout_of(const ImageOptions& options) {
  return options.channels_last ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
}

// The map from 0 to 255 onto normalised values.
Canvas normalising(const ImageOptions& options) {
  Canvas canvas;
  for (int channel = 0; channel < 3; ++channel) {
    canvas.scale[channel] = 1 / (255 * options.stddev[channel]);
    canvas.offset[channel] = -options.mean[channel] / options.stddev[channel];
  }
  return canvas;
}

Error unusable(const std::string& file, std::string_view reason) {
  return Error("cannot use {}: {}", printable(file), reason);
}

}  // namespace

class ImageDataset::Impl {
 public:
  Impl(ImageFolder images, const ImageOptions& settings)
      : folder(std::move(images)), options(settings), cache_(settings.cache_bytes) {}

  // False if the file is skipped. Failures are not remembered, so that no batch depends on which
  // were loaded before it.
  bool draw(std::int64_t index, std::uint64_t seed, const Canvas& canvas) {
    try {
      const auto file = open(index);
      const Crop crop = choose_crop(file->header(), seed);
      // A reduced scale moves values by more than rounding does, which evaluation should not.
      const int shrink =
          options.augment == Augment::none ? 1 : shrink_for(file->header(), crop, options.size);
      const Resampler resampler(file->whole(shrink), crop, shrink, options.size);
      if (const auto whole = cached_pixels(index, *file, shrink)) {
        resampler.draw(*whole, canvas);
      } else {
        resampler.draw(file->decode(resampler.needed_area(), shrink), canvas);
      }
      return true;
    } catch (const BadImage& fault) {
      if (options.strict) throw unusable(folder.file(index), fault.what());
      const std::scoped_lock lock(mutex_);
      skipped_.emplace(folder.file(index), fault.what());
      return false;
    }
  }

  // The images as `Value`, mapped by the scale and offset of `canvas`, then labels and indices.
  template <typename Value>
  std::vector<at::Tensor> draw_all(const Share& share, Canvas canvas, bool pinned) {
    const at::Tensor images =
        at::empty({std::ssize(share.indices), 3, options.size, options.size},
                  at::dtype<Value>().pinned_memory(pinned), layout_of(options));
    canvas.channel_stride = images.stride(1);
    canvas.row_stride = images.stride(2);
    canvas.pixel_stride = images.stride(3);
    std::vector<std::int64_t> labels;
    std::vector<std::int64_t> indices;
    for (const std::int64_t index : share.indices) {
      canvas.data = images.data_ptr<Value>() + (std::ssize(labels) * images.stride(0));
      if (!draw(index, share.seed_for(index), canvas)) continue;
      labels.push_back(folder.label(index));
      indices.push_back(index);
    }
    return {images.narrow(0, 0, std::ssize(labels)), at::tensor(labels, at::kLong),
            at::tensor(indices, at::kLong)};
  }

  SkippedFiles skipped() {
    const std::scoped_lock lock(mutex_);
    return skipped_;
  }

  ImageFolder folder;
  ImageOptions options;

 private:
  std::shared_ptr<const ImageFile> open(std::int64_t index) {
    if (auto file = cache_.file(index)) return file;
    auto file = std::make_shared<const ImageFile>(folder.file(index), options.max_pixels);
    cache_.offer(index, file);
    return file;
  }

  std::shared_ptr<const Pixels> cached_pixels(std::int64_t index, const ImageFile& file,
                                              int shrink) {
    auto pixels = cache_.pixels(index, shrink);
    if (pixels || !cache_.has_room_for(file.whole(shrink))) return pixels;
    try {
      pixels = std::make_shared<const Pixels>(file.decode(file.whole(shrink), shrink));
    } catch (const BadImage&) {
      return nullptr;  // the damage may lie outside the crop
    }
    cache_.offer(index, shrink, pixels);
    return pixels;
  }

  Crop choose_crop(const ImageHeader& header, std::uint64_t seed) const {
    const auto resized = static_cast<int>(options.size / options.crop_fraction);
    const Crop crop = options.augment == Augment::crop
                          ? random_crop(header, options.min_crop, seed / 2)
                          : centre_crop(header, options.size, resized);
    return options.augment != Augment::none && seed % 2 == 1 ? mirrored(crop) : crop;
  }

  ImageCache cache_;
  std::mutex mutex_;
  SkippedFiles skipped_ = folder.skipped();
};

ImageDataset::ImageDataset(ImageFolder folder, const ImageOptions& options) {
  check_options(options);
  if (const auto& skipped = folder.skipped(); options.strict && !skipped.empty())
    throw unusable(skipped.begin()->first, skipped.begin()->second);
  impl_ = std::make_unique<Impl>(std::move(folder), options);
}

ImageDataset::~ImageDataset() = default;

std::int64_t ImageDataset::size() const {
  return impl_->folder.size();
}

std::vector<at::Tensor> ImageDataset::load(const Share& share) const {
  return impl_->draw_all<float>(share, normalising(impl_->options), /*pinned=*/false);
}

std::vector<at::Tensor> ImageDataset::load_compact(const Share& share, bool pinned) const {
  const Canvas rounding{.scale = {1, 1, 1}, .offset = {0.5F, 0.5F, 0.5F}};
  auto tensors = impl_->draw_all<std::uint8_t>(share, rounding, pinned);
  // These travel with the bytes, since a copy of their own would make the host wait.
  const Canvas map = normalising(impl_->options);
  for (const auto& values : {map.scale, map.offset})
    tensors.push_back(at::tensor(at::ArrayRef<float>(values), at::kFloat).view({3, 1, 1}));
  return tensors;
}

std::vector<at::Tensor> ImageDataset::expand(std::vector<at::Tensor> compact) const {
  const at::Tensor& bytes = compact.at(0);
  at::Tensor images =
      at::empty(bytes.sizes(), bytes.options().dtype(at::kFloat), layout_of(impl_->options));
  at::addcmul_out(images, /*offset*/ compact.at(4), bytes, /*scale*/ compact.at(3));
  return {images, compact[1], compact[2]};
}

SkippedFiles ImageDataset::skipped() const {
  return impl_->skipped();
}

at::Tensor read_image(const Path& file, std::int64_t max_pixels) {
  try {
    const ImageFile image(file, max_pixels);
    const Pixels pixels = image.decode(image.whole(1), 1);
    const Crop crop = whole_crop(image.header());
    at::Tensor tensor =
        at::from_blob(pixels.row(0), {image.header().height, image.header().width, 3}, at::kByte)
            .permute({2, 0, 1});
    if (crop.y.is_reversed) tensor = tensor.flip(1);
    if (crop.x.is_reversed) tensor = tensor.flip(2);
    if (crop.is_transposed) tensor = tensor.transpose(1, 2);
    return tensor.clone(at::MemoryFormat::Contiguous);
  } catch (const BadImage& fault) {
    throw unusable(file, fault.what());
  }
}

}  // namespace inspan

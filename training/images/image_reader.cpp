#include "images/image_reader.h"

#include <algorithm>
#include <cmath>

#include "base/terminal_text.h"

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

}  // namespace

Error unusable_image(const std::string& file, std::string_view reason) {
  return Error("cannot use {}: {}", printable(file), reason);
}

ImageReader::ImageReader(ImageFolder folder, const ImageOptions& options)
    : folder_(std::move(folder)),
      options_(options),
      cache_(options.cache_bytes),
      skipped_(folder_.skipped()) {
  check_options(options);
  if (options.strict && !skipped_.empty())
    throw unusable_image(skipped_.begin()->first, skipped_.begin()->second);
}

Canvas ImageReader::laid_out(Canvas canvas) const {
  const std::ptrdiff_t size = options_.size;
  canvas.channel_stride = options_.channels_last ? 1 : size * size;
  canvas.pixel_stride = options_.channels_last ? 3 : 1;
  canvas.row_stride = size * canvas.pixel_stride;
  return canvas;
}

Canvas ImageReader::canvas(float* data) const {
  Canvas canvas{.data = data};
  for (int channel = 0; channel < 3; ++channel) {
    canvas.scale[channel] = 1 / (255 * options_.stddev[channel]);
    canvas.offset[channel] = -options_.mean[channel] / options_.stddev[channel];
  }
  return laid_out(canvas);
}

Canvas ImageReader::canvas(std::uint8_t* data) const {
  return laid_out({.data = data, .scale = {1, 1, 1}, .offset = {0.5F, 0.5F, 0.5F}});
}

bool ImageReader::draw(std::int64_t index, std::uint64_t seed, const Canvas& canvas) {
  try {
    const auto file = open(index);
    const Crop crop = choose_crop(file->header(), seed);
    // A reduced scale moves values by more than rounding does, which evaluation should not.
    const int shrink =
        options_.augment == Augment::none ? 1 : shrink_for(file->header(), crop, options_.size);
    const Resampler resampler(file->whole(shrink), crop, shrink, options_.size);
    if (const auto whole = cached_pixels(index, *file, shrink)) {
      resampler.draw(*whole, canvas);
    } else {
      resampler.draw(file->decode(resampler.needed_area(), shrink), canvas);
    }
    return true;
  } catch (const BadImage& fault) {
    if (options_.strict) throw unusable_image(folder_.file(index), fault.what());
    const std::scoped_lock lock(mutex_);
    skipped_.emplace(folder_.file(index), fault.what());
    return false;
  }
}

std::shared_ptr<const ImageFile> ImageReader::open(std::int64_t index) {
  if (auto file = cache_.file(index)) return file;
  auto file = std::make_shared<const ImageFile>(folder_.file(index), options_.max_pixels);
  cache_.offer(index, file);
  return file;
}

std::shared_ptr<const Pixels> ImageReader::cached_pixels(std::int64_t index, const ImageFile& file,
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

Crop ImageReader::choose_crop(const ImageHeader& header, std::uint64_t seed) const {
  const auto resized = static_cast<int>(options_.size / options_.crop_fraction);
  const Crop crop = options_.augment == Augment::crop
                        ? random_crop(header, options_.min_crop, seed / 2)
                        : centre_crop(header, options_.size, resized);
  return options_.augment != Augment::none && seed % 2 == 1 ? mirrored(crop) : crop;
}

SkippedFiles ImageReader::skipped() const {
  const std::scoped_lock lock(mutex_);
  return skipped_;
}

}  // namespace inspan

#include "inspan/image_dataset.h"

#include <ATen/Functions.h>

#include "images/image_reader.h"

namespace inspan {
namespace {

at::MemoryFormat layout_of(const ImageOptions& options) {
  return options.channels_last ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
}

// The images as `Value`, then labels and indices.
template <typename Value>
std::vector<at::Tensor> draw_all(ImageReader& reader, const Share& share, bool pinned) {
  const ImageOptions& options = reader.options();
  const at::Tensor images = at::empty({std::ssize(share.indices), 3, options.size, options.size},
                                      at::dtype<Value>().pinned_memory(pinned), layout_of(options));
  std::vector<std::int64_t> labels;
  std::vector<std::int64_t> indices;
  for (const std::int64_t index : share.indices) {
    Value* const place = images.data_ptr<Value>() + (std::ssize(labels) * images.stride(0));
    if (!reader.draw(index, share.seed_for(index), reader.canvas(place))) continue;
    labels.push_back(reader.folder().label(index));
    indices.push_back(index);
  }
  return {images.narrow(0, 0, std::ssize(labels)), at::tensor(labels, at::kLong),
          at::tensor(indices, at::kLong)};
}

}  // namespace

class ImageDataset::Impl : public ImageReader {
 public:
  using ImageReader::ImageReader;
};

ImageDataset::ImageDataset(ImageFolder folder, const ImageOptions& options)
    : impl_(std::make_unique<Impl>(std::move(folder), options)) {}

ImageDataset::~ImageDataset() = default;

std::int64_t ImageDataset::size() const {
  return impl_->folder().size();
}

std::vector<at::Tensor> ImageDataset::load(const Share& share) const {
  return draw_all<float>(*impl_, share, /*pinned=*/false);
}

std::vector<at::Tensor> ImageDataset::load_compact(const Share& share, bool pinned) const {
  auto tensors = draw_all<std::uint8_t>(*impl_, share, pinned);
  // These travel with the bytes, since a copy of their own would make the host wait.
  const Canvas map = impl_->canvas(static_cast<float*>(nullptr));
  for (const auto& values : {map.scale, map.offset})
    tensors.push_back(at::tensor(at::ArrayRef<float>(values), at::kFloat).view({3, 1, 1}));
  return tensors;
}

std::vector<at::Tensor> ImageDataset::expand(std::vector<at::Tensor> compact) const {
  const at::Tensor& bytes = compact.at(0);
  at::Tensor images =
      at::empty(bytes.sizes(), bytes.options().dtype(at::kFloat), layout_of(impl_->options()));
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
    throw unusable_image(file, fault.what());
  }
}

}  // namespace inspan

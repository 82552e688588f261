// Programs through which the system tests hold the image loader against Pillow and torchvision.

#include <iostream>

#include "base/json.h"
#include "support.h"

namespace inspan::test {
namespace {

// Loads in the two steps that a GPU's loader takes, on any device.
class AsBytes final : public Dataset {
 public:
  explicit AsBytes(std::shared_ptr<Dataset> images) : images_(std::move(images)) {}

  std::int64_t size() const override { return images_->size(); }

  std::vector<at::Tensor> load(const Share& share) const override {
    auto compact = images_->load_compact(share, /*pinned=*/false);
    if (compact.front().scalar_type() != at::kByte) throw std::runtime_error("expected bytes");
    return images_->expand(std::move(compact));
  }

 private:
  std::shared_ptr<Dataset> images_;
};

}  // namespace

void read_images(const World& /*world*/, const std::vector<std::string>& arguments) {
  const auto folder = ImageFolder::unlabelled({arguments.at(1)});
  State images;
  Json faults = Json::object();
  for (std::int64_t i = 0; i < folder.size(); ++i) {
    const std::string name = folder.file(i).lexically_relative(arguments.at(1));
    try {
      images[name] = read_image(folder.file(i));
    } catch (const std::exception& error) {
      faults[name] = error.what();
    }
  }
  save_safetensors(images, "loaded.safetensors");
  std::cout << dump_json(faults);
}

void load_images(const World& world, const std::vector<std::string>& arguments) {
  const std::filesystem::path root = arguments.at(1);
  const Json given = parse_json(arguments.at(2));
  auto folder = given.value("unlabelled", false)
                    ? ImageFolder::unlabelled({root})
                    : ImageFolder(root, given.value("classes", std::vector<std::string>()));
  if (given.contains("split")) {
    const auto parts = folder.split(given.at("split"), given.value("seed", 0));
    folder = given.value("rest", false) ? parts.first : parts.second;
  }
  const std::map<std::string, Augment> augments{
      {"none", Augment::none}, {"flip", Augment::flip}, {"crop", Augment::crop}};
  const auto dataset = std::make_shared<ImageDataset>(
      folder, ImageOptions{.size = given.value("size", 32),
                           .augment = augments.at(given.value("augment", "none")),
                           .channels_last = given.value("channels_last", false),
                           .cache_bytes = given.value("cache", 0),
                           .max_pixels = given.value("max_pixels", default_max_pixels),
                           .strict = given.value("strict", false)});
  Loader loader(
      given.value("as_bytes", false) ? std::make_shared<AsBytes>(dataset)
                                     : std::shared_ptr<Dataset>(dataset),
      world,
      {.batch_size = 5, .seed = given.value("seed", 0U), .shuffle = given.value("shuffle", false)},
      {.threads = given.value("threads", 2)});
  std::vector<at::Tensor> images;
  Json loaded = Json::array();
  for (int epoch = 0; epoch < given.value("epochs", 1); ++epoch) {
    for (const Batch& batch : loader) {
      if (batch.weight == 0) continue;
      images.push_back(batch.input());
      for (int i = 0; i < batch.size(); ++i) {
        loaded.push_back({folder.file(batch.tensors.at(2)[i].item<int>()).lexically_relative(root),
                          batch.target()[i].item<int>()});
      }
    }
    if (given.value("remove", false)) std::filesystem::remove_all(root);
  }
  if (!images.empty()) save_safetensors({{"images", at::cat(images)}}, "loaded.safetensors");
  std::cout << dump_json(
      {{"classes", folder.classes()}, {"loaded", loaded}, {"skipped", dataset->skipped()}});
}

}  // namespace inspan::test

#include "recipes/image_plan.h"

#include <ATen/Context.h>

#include "base/error.h"
#include "base/text.h"
#include "recipes/hub.h"
#include "recipes/images.h"

namespace inspan {
namespace {

State read_weights(const std::string& source) {
  if (source.empty()) return {};
  const Path file = find_model_file(source, "model.safetensors");
  if (is_one_of(file.extension().string(), ".pt .pth .bin .ckpt"))
    throw UsageError("{} is a pickle; save it with safetensors.torch.save_file", source);
  return load_safetensors(file);
}

std::string describe_set(const ImageFolder& images) {
  return fmt::format("{} ({})", count_of(images.size(), "file"), images.fingerprint());
}

}  // namespace

ImagePlan::ImagePlan(ImageSettings given)
    : settings(std::move(given)),
      out(settings.out),
      sets(find_image_sets(settings, out.path())),
      lr(settings.lr.value_or(settings.optimizer == "sgd" ? 0.05 : 1e-3)),
      weight_decay(settings.weight_decay.value_or(settings.optimizer == "sgd" ? 5e-4 : 0.05)) {
  const State weights = read_weights(settings.weights);
  config.architecture = settings.model.empty() ? architecture_of(weights) : settings.model;
  config.classes = sets.training.classes();
  config.input.size = settings.size;
  // Random crops show things larger than they are, so evaluation zooms in to match.
  if (settings.augment != "crop") config.input.crop_fraction = 1;
  at::manual_seed(settings.seed);
  model = make_image_model(config.architecture, std::ssize(config.classes));
  try {
    if (!settings.weights.empty()) load_pretrained(*model, weights);
  } catch (const Error& error) {
    throw UsageError("the weights {} are not those of a {} in timm's names: {}", settings.weights,
                     config.architecture, error.what());
  }

  const auto dataset = [&](const ImageFolder& images, Augment augment) {
    ImageOptions options = reading(settings, config.input);
    options.augment = augment;
    options.cache_bytes =
        settings.cache_bytes / (sets.training.size() + sets.validation.size()) * images.size();
    return std::make_shared<ImageDataset>(images, options);
  };
  training = dataset(sets.training, settings.augment == "crop"   ? Augment::crop
                                    : settings.augment == "flip" ? Augment::flip
                                                                 : Augment::none);
  validation = dataset(sets.validation, Augment::none);
}

Json ImagePlan::identity() const {
  std::string weights = settings.weights.empty() ? "none" : settings.weights;
  // A file counts by its content, so that it may be moved.
  if (!settings.weights.empty() && !is_hub_name(weights)) {
    const auto bytes = read_whole_file(find_model_file(weights, "model.safetensors"));
    weights = fmt::format("a file ({})", stable_hash(bytes.value_or("")));
  }
  return {{"--model", config.architecture},
          {"--weights", weights},
          {"--epochs", settings.epochs},
          {"--batch-size", settings.batch_size},
          {"--size", settings.size},
          {"--optimizer", settings.optimizer},
          {"--lr", lr},
          {"--weight-decay", weight_decay},
          {"--amp", settings.amp},
          {"--augment", settings.augment},
          {"--seed", settings.seed},
          {"--val-fraction", sets.is_split ? Json(settings.val_fraction) : Json("unused")},
          {"the training set", describe_set(sets.training)},
          {"the validation set", describe_set(sets.validation)}};
}

}  // namespace inspan

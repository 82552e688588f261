#include "recipes/images/image_plan.h"

#include <ATen/Context.h>

#include "base/error.h"
#include "base/text.h"
#include "recipes/common/hub.h"
#include "recipes/images/class_weights.h"
#include "recipes/images/images.h"
#include "recipes/images/lost_classes.h"

namespace inspan {
namespace {

State read_weights(const std::string& source) {
  if (source.empty()) return {};
  const Path file = find_model_file(source, "model.safetensors");
  if (is_pickle(file))
    throw UsageError("{} is a pickle; save it with safetensors.torch.save_file", source);
  return load_safetensors(file);
}

// A model from here is trained further at its own size.
int default_size(const std::string& weights) {
  try {
    if (!weights.empty()) return ImageConfig::load(RunFolder(weights)).input.size;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): they are from elsewhere
  }
  return ImageOptions().size;
}

// Enough to tell a data set from a processed copy of it, at no cost on NFS.
std::vector<std::int64_t> sample_sizes(const ImageFolder& images) {
  const std::int64_t count = std::min<std::int64_t>(images.size(), 15);
  std::vector<std::int64_t> sizes;
  for (std::int64_t i = 0; i < count; ++i) {
    std::error_code error;
    const auto size = std::filesystem::file_size(images.file(i * images.size() / count), error);
    sizes.push_back(error ? 0 : static_cast<std::int64_t>(size));
  }
  return sizes;
}

bool takes_all_formats(const Json& saved) {
  return !saved.contains("data") || saved.at("data").contains("all_formats");
}

}  // namespace

ImagePlan::ImagePlan(ImageSettings given)
    : settings(std::move(given)),
      out(settings.out),
      has_all_formats(takes_all_formats(out.saved_identity())),
      sets(find_image_sets(settings, out.path(), has_all_formats)),
      class_weights(class_weights_for(settings.class_weights, sets.training)) {
  const State weights = read_weights(settings.weights);
  config.architecture = settings.model.empty() ? architecture_of(weights) : settings.model;
  config.classes = sets.training.classes();
  config.input.size = settings.size.value_or(default_size(settings.weights));
  // Random crops show things larger than they are, so evaluation zooms in to match.
  if (settings.augment != "crop") config.input.crop_fraction = 1;
  at::manual_seed(settings.seed);
  model = make_image_model(config.architecture, std::ssize(config.classes));
  try {
    const bool is_fine_tuning = !settings.weights.empty() && !load_pretrained(*model, weights);
    tuning = ImageTuning(settings, is_fine_tuning);
  } catch (const Error& error) {
    throw UsageError("the weights {} are not those of a {} in timm's names: {}", settings.weights,
                     config.architecture, error.what());
  }

  const auto dataset = [&](const ImageFolder& images, Augment augment) {
    ImageOptions options = reading(settings, config.input);
    options.augment = augment;
    options.min_crop = tuning.min_crop;
    options.cache_bytes =
        settings.cache_bytes / (sets.training.size() + sets.validation.size()) * images.size();
    return std::make_shared<ImageDataset>(images, options);
  };
  training = dataset(sets.training, settings.augment == "crop"   ? Augment::crop
                                    : settings.augment == "flip" ? Augment::flip
                                                                 : Augment::none);
  validation = dataset(sets.validation, Augment::none);
}

void ImagePlan::check_classes() const {
  check_no_class_is_lost(sets.training, settings.max_pixels, "training");
  if (!sets.split_fraction)
    check_no_class_is_lost(sets.validation, settings.max_pixels, "validation");
}

RunIdentity ImagePlan::identity() const {
  const Json weights =
      settings.weights.empty() ? Json() : Json(identity_of_weights(settings.weights));
  return {.recipe = "images",
          .options = {{"--model", config.architecture},
                      {"--weights", weights},
                      {"--epochs", settings.epochs},
                      {"--batch-size", settings.batch_size},
                      {"--size", config.input.size},
                      {"--optimizer", settings.optimizer},
                      {"--lr", tuning.lr},
                      {"--head-lr", tuning.head_lr == tuning.lr ? Json() : Json(tuning.head_lr)},
                      {"--weight-decay", tuning.weight_decay},
                      {"--batch-norm", tuning.freezes_batch_norm ? "freeze" : "update"},
                      {"--amp", settings.amp},
                      {"--augment", settings.augment},
                      {"--min-crop", tuning.min_crop},
                      {"--seed", settings.seed},
                      {"--keep", out.keep_for(settings)},
                      {"--class-weights",
                       class_weights.empty() ? Json() : Json(settings.class_weights)},
                      {"--val-fraction", or_null(sets.split_fraction)}},
          .samples = sets.training.size(),
          .samples_hash = sets.training.fingerprint(),
          .sampled_sizes = sample_sizes(sets.training),
          .has_all_formats = has_all_formats,
          .words = {.sample = "file",
                    .hash = "names_hash",
                    .change = "the training files have other names or labels",
                    .start_option = "--weights"},
          .results = {"model.safetensors", "config.json", "metrics.json", "classes.txt",
                      "confusion.csv"},
          .scoring_hash = sets.validation.fingerprint(),
          .scoring_subject = "the validation images have"};
}

}  // namespace inspan

#include "recipes/images/image_settings.h"

#include "base/error.h"
#include "base/text.h"
#include "models/image_models.h"
#include "recipes/common/option_parser.h"

namespace inspan {
namespace {

void add_image_recipe_options(OptionParser& add, ImageSettings& to) {
  add.text("--labels", "CSV", to.labels,
           "The class of each image in DIR, in place of class folders");
  add.text("--class-weights", "balanced|NAME=X,...", to.class_weights,
           "Weigh the classes in the loss");
  add.choice("--model", image_architectures, to.model, "Default: that of the weights, or resnet18");
  add.text("--weights", "FILE_OR_HUB_NAME", to.weights, "Start from these safetensors");
  add.add_training_options();
  add.whole("--size", 8, 4096, to.size,
            "Of the input in pixels (default 224, or that of the weights)");
  add.real("--lr", above_zero, to.lr, "The peak learning rate (default 0.001; 0.05 for sgd)");
  add.real("--head-lr", above_zero, to.head_lr, "That of the last layer (default: --lr)");
  add.real("--weight-decay", from_zero, to.weight_decay, "Default 0.05; 0.0005 for sgd");
  add.choice("--optimizer", "sgd adamw", to.optimizer, "Default adamw");
  add.choice("--batch-norm", "update freeze", to.batch_norm, "Its statistics (default update)");
  add.choice("--augment", "crop flip none", to.augment, "Default crop, which flips too");
  add.real("--min-crop", {"above 0 and at most 1", [](double x) { return x > 0 && x <= 1; }},
           to.min_crop, "The least share of an image in a crop (default 0.08)");
  add.real("--val-fraction", {"between 0 and 1", [](double x) { return x > 0 && x < 1; }},
           to.val_fraction, "Of each class, where DIR has no val/ (default 0.2)");
}

void add_image_reading_options(OptionParser& add, ImageSettings& to) {
  add.whole("--workers", 0, 256, to.workers, "Loader threads a rank (default: its share of cores)");
  add.any("--cache", "SIZE", "Keep images in memory, up to 8G or the like a rank",
          [&to](const std::string& value) {
            const auto bytes = value == "0" ? 0 : parse_bytes(value);
            if (!bytes) throw UsageError("--cache takes a size such as 8G (got \"{}\")", value);
            to.cache_bytes = static_cast<std::int64_t>(*bytes);
          });
  add.whole("--max-pixels", 1, 2'000'000'000, to.max_pixels,
            fmt::format("Skip larger images (default {})", default_max_pixels));
  add.app().add_flag("--strict", to.strict, "Stop at a file that is no usable image");
}

}  // namespace

std::optional<ImageSettings> parse_image_settings(int argc, const char* const* argv) {
  ImageSettings settings{{.epochs = 10, .batch_size = 64}};
  OptionParser parser(
      "images",
      {.summary = "Train an image classifier on a folder of photos",
       .usage = "inspan train images DIR [OPTIONS] --out OUT\n"
                "inspan train images --predict PATH... --out OUT",
       .notes = "DIR holds train/ and val/, or just a folder for each class.\n"
                "Weights for another number of classes are fine-tuned, and the defaults become\n"
                "  --lr 0.0002 --head-lr 0.01 (0.002 and 0.05 for sgd) --batch-norm freeze "
                "--min-crop 0.35",
       .example = "inspan train images photos -g 2 --weights timm/resnet18.a1_in1k --out model"},
      settings);
  add_image_recipe_options(parser, settings);
  add_image_reading_options(parser, settings);
  parser.add_running_options();
  parser.app()
      .add_option("--predict", settings.predict, "Label images or folders with OUT's model")
      ->option_text("PATH...");
  parser.app().add_flag("--json", settings.json, "Print the labels as JSON");
  const auto words = parser.parse(argc, argv);
  if (!words) return std::nullopt;

  if (words->size() > 1)
    throw UsageError("there can be one DIR (got {} and {})", words->at(0), words->at(1));
  // --batch-size and --accumulate also size the batches that are labelled.
  settings.for_training = parser.given(
      "--model --weights --epochs --size --lr --head-lr --weight-decay --optimizer --batch-norm "
      "--amp --augment --min-crop --seed --val-fraction --labels --class-weights --patience "
      "--keep");
  if (!words->empty()) {
    settings.folder = words->front();
    settings.for_training.insert(settings.for_training.begin(), settings.folder);
  }
  if (!settings.predict.empty() && settings.predict.front().starts_with("--"))
    throw UsageError("--predict needs a value");
  if (settings.folder.empty() && settings.predict.empty())
    throw UsageError(
        "inspan train images needs a folder of images\nsee inspan train images --help");
  if (settings.json && settings.predict.empty())
    throw UsageError("--json goes with --predict; training writes OUT/metrics.json");
  return settings;
}

}  // namespace inspan

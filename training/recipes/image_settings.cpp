#include "recipes/image_settings.h"

#include <unistd.h>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "models/image_models.h"

namespace inspan {
namespace {

// Each kind of option, with the errors that the inspan program gives for its own.
class OptionAdder {
 public:
  explicit OptionAdder(CLI::App& app) : app_(app) {}

  template <typename Read>
  void any(const std::string& name, const std::string& shape, const std::string& help,
           const Read& read) {
    const auto checked = [=](const std::string& text) {
      if (text.empty() || text.starts_with("--")) throw UsageError("{} needs a value", name);
      read(text);
    };
    app_.add_option_function<std::string>(name, checked, help)
        ->option_text(shape)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }

  void text(const std::string& name, const std::string& shape, std::string& target,
            const std::string& help) {
    any(name, shape, help, [&target](const std::string& value) { target = value; });
  }

  void choice(const std::string& name, std::string_view words, std::string& target,
              const std::string& help) {
    any(name, replace_all(words, " ", "|"), help, [=, &target](const std::string& value) {
      if (!is_one_of(value, words))
        throw UsageError("{} takes {} (got \"{}\")", name, replace_all(words, " ", ", "), value);
      target = value;
    });
  }

  template <typename Target>
  void whole(const std::string& name, std::int64_t least, std::int64_t most, Target& target,
             const std::string& help) {
    any(name, "N", help, [=, &target](const std::string& value) {
      const auto number = parse_integer(value).value_or(-1);
      if (number < least || number > most)
        throw UsageError("{} must be from {} to {} (got \"{}\")", name, least, most, value);
      target = number;
    });
  }

  template <typename Target>
  void real(const std::string& name, const std::string& range, bool (*is_valid)(double),
            Target& target, const std::string& help) {
    any(name, "X", help, [=, &target](const std::string& value) {
      const double number = parse_real(value).value_or(-1);
      if (!std::isfinite(number) || !is_valid(number))
        throw UsageError("{} must be a number {} (got \"{}\")", name, range, value);
      target = number;
    });
  }

 private:
  CLI::App& app_;
};

constexpr std::int64_t billion = 1'000'000'000;

void add_recipe_options(OptionAdder& add, ImageSettings& to) {
  add.choice("--model", image_architectures, to.model, "Default: that of the weights, or resnet18");
  add.text("--weights", "FILE_OR_HUB_NAME", to.weights, "Start from these safetensors");
  add.whole("--epochs", 1, 1'000'000, to.epochs, "Default 10");
  add.whole("--batch-size", 1, 1'000'000, to.batch_size, "Of all devices together (default 64)");
  add.whole("--size", 8, 4096, to.size,
            "Of the input in pixels (default 224, or that of the weights)");
  add.real(
      "--lr", "above 0", [](double x) { return x > 0; }, to.lr,
      "The peak learning rate (default 0.001; 0.05 for sgd)");
  add.real(
      "--head-lr", "above 0", [](double x) { return x > 0; }, to.head_lr,
      "That of the last layer (default: --lr)");
  add.real(
      "--weight-decay", "from 0", [](double x) { return x >= 0; }, to.weight_decay,
      "Default 0.05; 0.0005 for sgd");
  add.choice("--optimizer", "sgd adamw", to.optimizer, "Default adamw");
  add.choice("--batch-norm", "update freeze", to.batch_norm, "Its statistics (default update)");
  add.choice("--amp", "off fp16 bf16", to.amp, "Mixed precision (default off)");
  add.any("--accumulate", "K|auto", "Take each batch in K passes, or in as many as memory needs",
          [&to](const std::string& value) {
            to.accumulate = parse_integer(value);
            if (value != "auto" && to.accumulate.value_or(0) < 1)
              throw UsageError("--accumulate takes a count or auto (got \"{}\")", value);
          });
  add.choice("--augment", "crop flip none", to.augment, "Default crop, which flips too");
  add.real(
      "--min-crop", "above 0 and at most 1", [](double x) { return x > 0 && x <= 1; }, to.min_crop,
      "The least share of an image in a crop (default 0.08)");
  add.whole("--seed", 0, INT64_MAX, to.seed, "Default 0");
  add.real(
      "--val-fraction", "between 0 and 1", [](double x) { return x > 0 && x < 1; }, to.val_fraction,
      "Of each class, where DIR has no val/ (default 0.2)");
}

void add_running_options(OptionAdder& add, ImageSettings& to) {
  add.whole("--workers", 0, 256, to.workers, "Loader threads a rank (default: its share of cores)");
  add.any("--cache", "SIZE", "Keep images in memory, up to 8G or the like a rank",
          [&to](const std::string& value) {
            const auto bytes = value == "0" ? 0 : parse_bytes(value);
            if (!bytes) throw UsageError("--cache takes a size such as 8G (got \"{}\")", value);
            to.cache_bytes = static_cast<std::int64_t>(*bytes);
          });
  add.whole("--max-pixels", 1, 2 * billion, to.max_pixels,
            fmt::format("Skip larger images (default {})", default_max_pixels));
  add.whole("--checkpoint-steps", 0, billion, to.checkpoint_steps,
            "Save this often, and after each epoch (default 1000)");
}

}  // namespace

std::optional<ImageSettings> parse_image_settings(int argc, const char* const* argv) {
  ImageSettings settings;
  std::string progress = isatty(STDERR_FILENO) != 0 ? "bar" : "lines";
  CLI::App app("Train an image classifier on a folder of photos", "inspan train images");
  app.get_formatter()->column_width(34);
  app.get_formatter()->enable_footer_formatting(false);
  app.allow_extras();
  app.usage(
      "inspan train images DIR [OPTIONS] --out OUT\n"
      "inspan train images --predict PATH... --out OUT");
  app.footer(
      "DIR holds train/ and val/, or just a folder for each class.\n"
      "Weights for another number of classes are fine-tuned, and the defaults become\n"
      "  --lr 0.0002 --head-lr 0.01 (0.002 and 0.05 for sgd) --batch-norm freeze --min-crop 0.35\n"
      "The options of inspan run apply too, such as -g, --devices, --detach and --nnodes.\n\n"
      "Example:\n  inspan train images photos -g 2 --weights timm/resnet18.a1_in1k --out model");
  OptionAdder add(app);
  add.text("--out", "OUT", settings.out, "The model's folder (default in a search: the trial's)");
  const auto first_of_recipe = std::ssize(app.get_options());
  add_recipe_options(add, settings);
  auto recipe = app.get_options();
  recipe.erase(recipe.begin(), recipe.begin() + first_of_recipe);
  add_running_options(add, settings);
  add.choice("--progress", "bar lines none", progress, "Default: a bar on a terminal");
  app.add_flag("--strict", settings.strict, "Stop at a file that is no usable image");
  app.add_option("--predict", settings.predict, "Label images or folders with OUT's model")
      ->option_text("PATH...");
  app.add_flag("--json", settings.json, "Print the labels as JSON");
  app.add_flag("--only-check", settings.only_check)->group("");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success&) {
    fmt::print("{}", app.help());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError("{}", error.what());
  }

  std::vector<std::string> known;
  for (const CLI::Option* option : app.get_options()) {
    if (!option->get_name().empty()) known.push_back(option->get_name());
  }
  for (const auto& word : app.remaining()) {
    if (word.starts_with('-')) {
      throw UsageError("inspan train images has no option {}{}\nsee inspan train images --help",
                       word, suggestion(word, known));
    }
    if (!settings.folder.empty())
      throw UsageError("there can be one DIR (got {} and {})", settings.folder, word);
    settings.folder = word;
    settings.for_training.push_back(word);
  }
  for (const CLI::Option* option : recipe) {
    // These also size the batches that are labelled.
    if (option->count() > 0 && !is_one_of(option->get_name(), "--batch-size --accumulate"))
      settings.for_training.push_back(option->get_name());
  }
  if (!settings.predict.empty() && settings.predict.front().starts_with("--"))
    throw UsageError("--predict needs a value");
  if (settings.folder.empty() && settings.predict.empty())
    throw UsageError(
        "inspan train images needs a folder of images\nsee inspan train images --help");
  if (settings.json && settings.predict.empty())
    throw UsageError("--json goes with --predict; training writes OUT/metrics.json");
  if (progress != "lines")
    settings.progress = progress == "bar" ? ProgressStyle::bar : ProgressStyle::none;
  return settings;
}

}  // namespace inspan

#include "recipes/common/option_parser.h"

#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace inspan {

OptionParser::OptionParser(const std::string& recipe, const Help& help, RecipeSettings& settings)
    : app_(help.summary, "inspan train " + recipe),
      settings_(settings),
      progress_(isatty(STDERR_FILENO) != 0 ? "bar" : "lines") {
  app_.get_formatter()->column_width(34);
  app_.get_formatter()->enable_footer_formatting(false);
  app_.allow_extras();
  app_.usage(help.usage);
  app_.footer(help.notes +
              "\nThe options of inspan run apply too, such as -g, --devices, --detach and --nnodes."
              "\n\nExample:\n  " +
              help.example);
  text("--out", "OUT", settings.out, "The model's folder (default in a search: the trial's)");
  app_.add_flag("--only-check", settings.only_check)->group("");
  app_.add_flag("--list-options")->group("");
}

void OptionParser::add_training_options() {
  RecipeSettings& to = settings_;
  whole("--epochs", 1, 1'000'000, to.epochs,
        fmt::format("Default {}; raise it to train a run further", to.epochs));
  whole("--patience", 1, 1'000'000, to.patience,
        "Stop after this many epochs without a better score");
  choice("--keep", "best last", to.keep,
         "Which epoch's model (default last; best with --patience)");
  whole("--batch-size", 1, 1'000'000, to.batch_size,
        fmt::format("Of all devices together (default {})", to.batch_size));
  choice("--amp", "off fp16 bf16", to.amp, "Mixed precision (default off)");
  any("--accumulate", "K|auto",
      fmt::format("Take each batch in K passes, or in as many as memory needs (default {})",
                  to.accumulate ? std::to_string(*to.accumulate) : "auto"),
      [&to](const std::string& value) {
        to.accumulate = parse_integer(value);
        if (value != "auto" && to.accumulate.value_or(0) < 1)
          throw UsageError("--accumulate takes a count or auto (got \"{}\")", value);
      });
  whole("--seed", 0, INT64_MAX, to.seed, "Default 0");
}

void OptionParser::add_running_options() {
  whole("--checkpoint-steps", 0, 1'000'000'000, settings_.checkpoint_steps,
        "Save this often, and after each epoch (default 1000)");
  choice("--progress", "bar lines none", progress_, "Default: a bar on a terminal");
}

void OptionParser::any(const std::string& name, const std::string& shape, const std::string& help,
                       const std::function<void(const std::string&)>& read) {
  const auto checked = [=](const std::string& value) {
    if (value.empty() || value.starts_with("--")) throw missing_value(name);
    read(value);
  };
  app_.add_option_function<std::string>(name, checked, help)
      ->option_text(shape)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

void OptionParser::text(const std::string& name, const std::string& shape, std::string& target,
                        const std::string& help) {
  any(name, shape, help, [&target](const std::string& value) { target = value; });
}

void OptionParser::choice(const std::string& name, std::string_view words, std::string& target,
                          const std::string& help) {
  any(name, replace_all(words, " ", "|"), help, [=, &target](const std::string& value) {
    require_one_of(name, value, words);
    target = value;
  });
}

double OptionParser::real_from(const std::string& name, RealRange range, const std::string& value) {
  const double number = parse_real(value).value_or(NAN);
  if (!std::isfinite(number) || !range.holds(number))
    throw UsageError("{} must be a number {} (got \"{}\")", name, range.words, value);
  return number;
}

std::optional<std::vector<std::string>> OptionParser::parse(int argc, const char* const* argv) {
  try {
    app_.parse(argc, argv);
  } catch (const CLI::Success&) {
    fmt::print("{}", app_.help());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError("{}", error.what());
  }
  if (app_.count("--list-options") > 0) {
    for (const CLI::Option* option : app_.get_options()) {
      if (!option->get_group().empty())
        fmt::print("{}\t{}\n", option->get_name(), option->get_description());
    }
    return std::nullopt;
  }
  std::vector<std::string> known;
  for (const CLI::Option* option : app_.get_options()) {
    if (!option->get_name().empty()) known.push_back(option->get_name());
  }
  for (const auto& word : app_.remaining()) {
    if (word.starts_with('-')) throw unknown_option(app_.get_name(), word, known);
  }
  if (progress_ != "lines")
    settings_.progress = progress_ == "bar" ? ProgressStyle::bar : ProgressStyle::none;
  return app_.remaining();
}

std::vector<std::string> OptionParser::given(std::string_view names) const {
  std::vector<std::string> found;
  for (const auto name : split(names, ' ')) {
    if (app_.count(std::string(name)) > 0) found.emplace_back(name);
  }
  return found;
}

}  // namespace inspan

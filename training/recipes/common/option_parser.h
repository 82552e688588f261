#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "base/option_errors.h"
#include "recipes/common/settings.h"

namespace inspan {

// Which numbers an option takes.
struct RealRange {
  const char* words;
  bool (*holds)(double);
};

constexpr RealRange above_zero{"above 0", [](double x) { return x > 0; }};
constexpr RealRange from_zero{"from 0", [](double x) { return x >= 0; }};

// A recipe's options, with the errors that the inspan program gives for its own. The settings and
// each target have to outlive it.
class OptionParser {
 public:
  struct Help {
    std::string summary;
    std::string usage;
    std::string notes;
    std::string example;
  };

  // It starts with --out.
  OptionParser(const std::string& recipe, const Help& help, RecipeSettings& settings);

  // --epochs, --patience, --keep, --batch-size, --amp, --accumulate and --seed. The settings have
  // their defaults.
  void add_training_options();
  // --checkpoint-steps and --progress.
  void add_running_options();

  void any(const std::string& name, const std::string& shape, const std::string& help,
           const std::function<void(const std::string&)>& read);
  void text(const std::string& name, const std::string& shape, std::string& target,
            const std::string& help);
  void choice(const std::string& name, std::string_view words, std::string& target,
              const std::string& help);

  template <typename Target>
  void whole(const std::string& name, std::int64_t least, std::int64_t most, Target& target,
             const std::string& help) {
    any(name, "N", help, [=, &target](const std::string& value) {
      target = whole_number(name, value, least, most);
    });
  }

  template <typename Target>
  void real(const std::string& name, RealRange range, Target& target, const std::string& help) {
    any(name, "X", help,
        [=, &target](const std::string& value) { target = real_from(name, range, value); });
  }

  CLI::App& app() { return app_; }

  // Returns the words that are no options. Absent after --help, and after --list-options, which
  // prints a line "NAME<tab>HELP" for each option, for the shell's completion.
  std::optional<std::vector<std::string>> parse(int argc, const char* const* argv);
  // Those of the space-separated options that were given.
  std::vector<std::string> given(std::string_view names) const;

 private:
  static double real_from(const std::string& name, RealRange range, const std::string& value);

  CLI::App app_;
  RecipeSettings& settings_;
  std::string progress_;
};

}  // namespace inspan

#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace inspan {

// How a launcher's options are spelled. Names are parted by spaces, and have no leading dashes.
struct OptionSyntax {
  // For a launcher in Python, whose other options each take one value.
  std::string_view flags;
  // For mpirun, whose other options take none.
  std::string_view one_value;
  std::string_view two_values;
  bool takes_abbreviations = false;
};

struct GivenOption {
  std::string name;   // with no leading dashes, and with "_" for "-"
  std::string value;  // two values are joined by "="
  std::string typed;  // as the user wrote it, for messages
  std::size_t at = 0;
  std::size_t words = 1;
};

// The options of another launcher, which end at the script or program that it starts.
class LauncherOptions {
 public:
  LauncherOptions(std::span<const std::string> words, std::size_t start,
                  const OptionSyntax& syntax);

  // The last one that has any of `names`, or null.
  const GivenOption* find(std::string_view names) const;
  const std::vector<GivenOption>& all() const { return options_; }
  // Where one more option can be put.
  std::size_t end() const { return end_; }

 private:
  bool is_named(std::string_view given, std::string_view names) const;

  bool takes_abbreviations_;
  std::vector<GivenOption> options_;
  std::size_t end_;
};

}  // namespace inspan

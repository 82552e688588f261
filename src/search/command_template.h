#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "search/space.h"

namespace inspan {

// A command with ranges in place of some arguments.
class CommandTemplate {
 public:
  // Throws a UsageError for a bad range, or for two parameters of one name.
  explicit CommandTemplate(std::span<const std::string> words);

  const Space& space() const { return space_; }
  bool uses_trial_folder() const;

  // One trial's command. Values go in as they are: no shell and no further expansion.
  std::vector<std::string> fill(const Point& point, std::string_view trial_folder) const;

 private:
  struct Word {
    std::string text;  // up to the value, if it has one
    std::optional<std::size_t> parameter;
  };

  Word parse_word(std::span<const std::string> words, std::size_t position);

  std::vector<Word> words_;
  Space space_;
};

}  // namespace inspan

#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tuning/search/declaration.h"

namespace inspan {

// With `folder` in place of each {trial_dir} that has no backslash before it.
std::string with_trial_folder(std::string_view text, std::string_view folder);

// A command with ranges in place of some arguments, and macros in place of declared parameters.
class CommandTemplate {
 public:
  // Throws a UsageError for a bad range, or for two parameters of one name.
  explicit CommandTemplate(std::span<const std::string> words,
                           std::vector<Declaration> declarations = {});

  const Space& space() const { return space_; }
  bool uses_trial_folder() const;
  bool uses(std::string_view macro) const;
  // The text of `${args_json}`, which is also that of the file.
  std::string config(std::span<const Setting> settings) const;

  // Words in which nothing is a range.
  void append_as_they_are(std::span<const std::string> words);
  // Changes each word that holds no range.
  void rewrite(const std::function<std::string(const std::string&)>& change);

  // One trial's command. Values go in as they are: no shell and no further expansion.
  std::vector<std::string> fill(std::span<const Setting> settings, std::string_view trial_folder,
                                std::string_view config_file = "") const;

 private:
  struct Word {
    std::string text;  // up to the value, if it has one
    std::optional<std::size_t> parameter;
  };

  void add_parameter(Parameter parameter);
  Word parse_word(std::span<const std::string> words, std::size_t position);

  std::vector<Declaration> declarations_;
  std::vector<Word> words_;
  Space space_;
};

}  // namespace inspan

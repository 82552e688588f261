#include "tuning/search/command_template.h"

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/search/expression.h"

namespace inspan {
namespace {

constexpr std::string_view placeholder = "{trial_dir}";

// "--batch-size" gives "batch_size", and Hydra's "+optim.lr" gives "optim.lr".
std::string name_from(std::string_view key) {
  key = trim(key);
  key.remove_prefix(key.find_last_of("=,; \t\n") + 1);
  key.remove_prefix(std::min(key.find_first_not_of("-+"), key.size()));
  return printable(replace_all(key, "-", "_"));
}

bool is_flag(std::string_view word) {
  return word.starts_with('-') && !contains(word, "=") && !parse_real(word);
}

}  // namespace

std::string with_trial_folder(std::string_view text, std::string_view folder) {
  std::string result;
  for (auto at = text.find(placeholder); at != std::string_view::npos;
       at = text.find(placeholder)) {
    const bool escaped = at > 0 && text[at - 1] == '\\';
    result.append(text.substr(0, escaped ? at - 1 : at)).append(escaped ? placeholder : folder);
    text.remove_prefix(at + placeholder.size());
  }
  return result.append(text);
}

CommandTemplate::CommandTemplate(std::span<const std::string> words,
                                 std::vector<Declaration> declarations)
    : declarations_(std::move(declarations)) {
  for (std::size_t position = 0; position < words.size(); ++position) {
    words_.push_back(parse_word(words, position));
  }
  for (const auto& declaration : declarations_) add_parameter(declaration.parameter);
}

void CommandTemplate::add_parameter(Parameter parameter) {
  if (std::ranges::count(space_, parameter.name, &Parameter::name) > 0) {
    throw UsageError("two parameters are named \"{}\"; each needs a flag or key of its own",
                     parameter.name);
  }
  if (parameter.name.size() > longest_name) {
    throw UsageError("the name of a parameter has more than {} bytes: {}", longest_name,
                     shorten(parameter.name, 60));
  }
  space_.push_back(std::move(parameter));
}

CommandTemplate::Word CommandTemplate::parse_word(std::span<const std::string> words,
                                                  std::size_t position) {
  const std::string_view word = words[position];
  for (std::size_t start = 0; start < word.size(); ++start) {
    if (start > 0 && word[start - 1] != '=') continue;
    const std::string before(word.substr(0, start));
    const auto rest = word.substr(start);
    if (rest.starts_with('\\') && is_range_expression(rest.substr(1))) {
      return {.text = before + std::string(rest.substr(1))};
    }
    if (!is_range_expression(rest)) continue;
    if (word.starts_with('\\')) return {.text = std::string(word.substr(1))};

    if (contains(before, "=uniform(") || contains(before, "=loguniform(") ||
        contains(before, "=choice(")) {
      throw UsageError(
          "a range must end its argument, but {} has one in the middle\n"
          "no shell is involved, so pass each as an argument of its own",
          word);
    }
    std::string name;
    if (start > 0) {
      name = name_from(word.substr(0, start - 1));
    } else if (position > 0 && is_flag(words[position - 1])) {
      name = name_from(words[position - 1]);
    }
    if (name.empty()) name = fmt::format("arg{}", position);
    add_parameter(parse_range_expression(name, rest));
    return {.text = before, .parameter = space_.size() - 1};
  }
  return {.text = std::string(word)};
}

void CommandTemplate::append_as_they_are(std::span<const std::string> words) {
  for (const auto& word : words) words_.push_back({.text = word});
}

void CommandTemplate::rewrite(const std::function<std::string(const std::string&)>& change) {
  for (Word& word : words_) {
    if (!word.parameter) word.text = change(word.text);
  }
}

bool CommandTemplate::uses_trial_folder() const {
  return std::ranges::any_of(words_, [](const Word& word) {
    return with_trial_folder(word.text, "") != with_trial_folder(word.text, "/");
  });
}

bool CommandTemplate::uses(std::string_view macro) const {
  return std::ranges::any_of(words_, [&](const Word& word) { return word.text.ends_with(macro); });
}

std::string CommandTemplate::config(std::span<const Setting> settings) const {
  return dump_json(config_of(settings, declarations_));
}

std::vector<std::string> CommandTemplate::fill(std::span<const Setting> settings,
                                               std::string_view trial_folder,
                                               std::string_view config_file) const {
  Settings declared;
  for (const auto& declaration : declarations_) {
    if (const Setting* setting = find_setting(settings, declaration.parameter.name))
      declared.push_back(*setting);
  }
  std::vector<std::string> filled;
  for (const auto& [text, parameter] : words_) {
    if (const auto arguments = expand_arguments(text, declared)) {
      filled.insert(filled.end(), arguments->begin(), arguments->end());
      continue;
    }
    std::string& word = filled.emplace_back(with_trial_folder(text, trial_folder));
    if (parameter) {
      const Setting* setting = find_setting(settings, space_[*parameter].name);
      if (setting != nullptr) word += setting->parameter->text(setting->value);
    } else if (word.ends_with(config_file_macro)) {
      word = replace_all(word, config_file_macro, config_file);
    } else if (word.ends_with(config_macro)) {
      word = replace_all(word, config_macro, config(settings));
    }
  }
  return filled;
}

}  // namespace inspan

#include "jobs/launch/other_launchers/option_reader.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"

namespace inspan {

LauncherOptions::LauncherOptions(std::span<const std::string> words, std::size_t start,
                                 const OptionSyntax& syntax)
    : takes_abbreviations_(syntax.takes_abbreviations), end_(start) {
  while (end_ < words.size() && words[end_].starts_with('-') && !is_one_of(words[end_], "- --")) {
    const std::string& word = words[end_];
    const std::size_t name_at = word.starts_with("--") ? 2 : 1;
    const std::size_t equals = word.find('=');
    GivenOption option{.name = replace_all(word.substr(name_at, equals - name_at), "-", "_"),
                       .at = end_};
    std::size_t values = 0;
    if (equals != std::string::npos) {
      option.value = word.substr(equals + 1);
    } else if (syntax.flags.empty()) {
      values = is_one_of(option.name, syntax.two_values)  ? 2
               : is_one_of(option.name, syntax.one_value) ? 1
                                                          : 0;
    } else if (!is_named(option.name, syntax.flags) && end_ + 1 < words.size()) {
      // A later release may have flags that we do not know.
      const std::string& next = words[end_ + 1];
      values = next.ends_with(".py") || next.starts_with("--") ? 0 : 1;
    }
    const auto taken = words.subspan(end_, std::min(1 + values, words.size() - end_));
    if (values > 0) option.value = join(taken.subspan(1), "=");
    option.typed = join(taken, " ");
    option.words = taken.size();
    end_ += taken.size();
    options_.push_back(std::move(option));
  }
}

bool LauncherOptions::is_named(std::string_view given, std::string_view names) const {
  return std::ranges::any_of(split(names, ' '), [&](std::string_view name) {
    return name == given || (takes_abbreviations_ && given.size() > 2 && name.starts_with(given));
  });
}

const GivenOption* LauncherOptions::find(std::string_view names) const {
  const auto found =
      std::ranges::find_if(std::views::reverse(options_),
                           [&](const GivenOption& given) { return is_named(given.name, names); });
  return found == options_.rend() ? nullptr : &*found;
}

}  // namespace inspan

#include "tuning/metrics/field.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"

namespace inspan {

std::string Field::short_name() const {
  const auto end = name.find('_');
  const bool averaged =
      end != std::string::npos && is_one_of(name.substr(0, end), "avg average mean");
  return averaged && !section.empty() ? section + name.substr(end) : full_name();
}

bool Field::answers_to(std::string_view metric) const {
  if (metric == name || metric == full_name() || metric == short_name()) return true;
  if (!lead.empty() && metric == name + "_" + lead) return true;
  // Any one level of a nested section, or its inner levels.
  if (metric.ends_with(name) && metric.size() > name.size() + 1 &&
      contains("_" + section + "_",
               "_" + std::string(metric.substr(0, metric.size() - name.size())))) {
    return metric[metric.size() - name.size() - 1] == '_';
  }
  // The last digits of a bar that did not end its line: "50accuracy_top1".
  if (metric ==
      std::string_view(name).substr(std::min(name.find_first_not_of("0123456789"), name.size())))
    return true;
  std::string phrase;
  for (const auto& word : std::views::reverse(words)) {
    phrase.insert(0, phrase.empty() ? word : word + "_");
    if (phrase.size() > name.size() && phrase == metric) return true;
  }
  return false;
}

bool Field::is_step() const {
  const bool is_rate = std::ranges::count(words, "per") > 0;
  return !is_rate && is_one_of(words.back(), "step global_step iter iteration");
}

bool Field::is_epoch() const {
  return words.back() == "epoch" && !is_one_of(name, "best_epoch per_epoch max_epoch");
}

Position position_in(std::span<const Field> fields) {
  Position position;
  for (const auto& field : fields) {
    if (field.number.is_absent) continue;
    if (field.is_step() && !position.step) position.step = field.number.value;
    if (field.is_epoch() && !position.epoch) position.epoch = field.number.value;
  }
  return position;
}

}  // namespace inspan

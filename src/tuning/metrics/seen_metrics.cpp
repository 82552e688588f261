#include "tuning/metrics/seen_metrics.h"

#include <algorithm>

#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/study/metric_name.h"

namespace inspan {

void SeenMetrics::note(std::string_view name, double value) {
  const std::string shown = shorten(printable(name), 60);
  const auto known = std::ranges::find(values_, shown, &MetricValues::value_type::first);
  if (known != values_.end()) {
    known->second = value;
    came_again_[known - values_.begin()] = true;
    return;
  }
  if (values_.size() == most_) {
    const auto once = std::ranges::find(came_again_, false);
    if (once == came_again_.end()) return;
    values_.erase(values_.begin() + (once - came_again_.begin()));
    came_again_.erase(once);
  }
  values_.emplace_back(shown, value);
  came_again_.push_back(false);
}

std::string SeenMetrics::names() const {
  std::vector<std::string> names;
  for (const auto& [name, value] : values_) names.push_back(name);
  return join(names, ", ");
}

std::optional<std::string> SeenMetrics::held_out_twin(std::string_view metric) const {
  const std::string quantity = quantity_of(normalise_name(metric));
  std::optional<std::string> twin;
  for (const auto& [name, value] : values_) {
    const std::string normal = normalise_name(name);
    if (!names_held_out_data(normal) || quantity_of(normal) != quantity) continue;
    if (!contains(normal, "test")) return name;
    twin = twin.value_or(name);
  }
  return twin;
}

void keep_beside(MetricValues& values, const std::string& name, double value) {
  constexpr std::size_t most = 40;
  const std::string shown = shorten(printable(name), 100);
  const auto known = std::ranges::find(values, shown, &MetricValues::value_type::first);
  if (known != values.end()) {
    known->second = value;
  } else if (values.size() < most) {
    values.emplace_back(shown, value);
  }
}

}  // namespace inspan

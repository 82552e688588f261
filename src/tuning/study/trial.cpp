#include "tuning/study/trial.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"

namespace inspan {

std::string_view to_string(TrialState state) {
  constexpr std::array names{"RUNNING", "COMPLETE", "PRUNED", "FAIL", "WAITING"};
  return names[static_cast<std::size_t>(state)];
}

TrialState parse_trial_state(std::string_view word) {
  using enum TrialState;
  for (const TrialState state : {running, complete, pruned, waiting}) {
    if (to_string(state) == word) return state;
  }
  return fail;
}

std::vector<std::int64_t> Trial::device_indices() const {
  std::vector<std::int64_t> indices;
  for (const auto word : split(devices, ',')) {
    if (const auto index = parse_integer(word)) indices.push_back(*index);
  }
  return indices;
}

std::optional<double> Trial::value() const {
  return values.empty() || std::isnan(values.front()) ? std::nullopt
                                                      : std::optional(values.front());
}

bool Trial::is_feasible() const {
  const auto is_broken = [](const Json& value) { return number_from_json(value).value_or(0) > 0; };
  bool meets_all = true;
  for (const auto& [key, value] : system_attributes.items()) {
    // A list from a sampler's function, or one that the objective has set by name.
    if (key == "constraints" || key.starts_with("constraints:"))
      meets_all = meets_all && std::ranges::none_of(value, is_broken);
  }
  return meets_all;
}

MetricValues Trial::metrics() const {
  MetricValues numbers;
  for (const auto& [name, attribute] : attributes.items()) {
    if (const auto metric = number_from_json(attribute))
      numbers.emplace_back(printable(name), *metric);
  }
  return numbers;
}

}  // namespace inspan

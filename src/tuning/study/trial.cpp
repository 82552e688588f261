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

std::vector<std::int64_t> device_indices_in(std::string_view devices) {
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

std::vector<Stint> Trial::stints() const {
  if (!progress.stints.empty() || !started) return progress.stints;
  const auto count = static_cast<double>(std::max<std::size_t>(device_indices().size(), 1));
  return {{.started = *started,
           .duration = duration.value_or(0s),
           .device_count = count,
           .host = host,
           .devices = devices}};
}

double Trial::device_seconds() const {
  return TrialProgress{.stints = stints()}.cost().seconds;
}

std::vector<double> Trial::excesses() const {
  // Those that the objective has set by name, and then a list from a sampler or from --require.
  std::map<std::string, const Json*, std::greater<>> stored;
  for (const auto& [key, value] : system_attributes.items()) {
    if (key == "constraints" || key.starts_with("constraints:")) stored[key] = &value;
  }
  std::vector<double> all;
  for (const auto& [key, list] : stored) {
    for (const Json& value : *list) all.push_back(number_from_json(value).value_or(0));
  }
  return all;
}

bool Trial::is_feasible() const {
  return std::ranges::none_of(excesses(), [](double excess) { return excess > 0; });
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

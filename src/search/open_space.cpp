#include "search/open_space.h"

#include <algorithm>

#include "search/distribution.h"

namespace inspan {
namespace {

std::optional<double> value_in(const Observation& trial, const Parameter& parameter) {
  if (const Setting* setting = find_setting(trial.settings, parameter.name)) {
    if (setting->parameter.get() == &parameter ||
        (parameter.choices.empty() && setting->parameter->choices.empty())) {
      return parameter.admit(setting->value);
    }
    return from_external(parameter, to_external(*setting->parameter, setting->value));
  }
  if (trial.planned == nullptr || !trial.planned->contains(parameter.name)) return std::nullopt;
  return from_external(parameter, (*trial.planned)[parameter.name]);
}

struct Overlap {
  std::vector<const Parameter*> parameters;
  bool is_partial = false;
};

// What the complete trials have in common, among those with a value that `asked` allows.
Overlap overlap_of(std::span<const Observation> trials, const Parameter* asked) {
  std::optional<Overlap> overlap;
  for (const auto& trial : trials) {
    if (trial.outcome->kind != Outcome::Kind::complete ||
        (asked != nullptr && !value_in(trial, *asked)))
      continue;
    if (!overlap) {
      overlap.emplace();
      for (const auto& setting : trial.settings)
        overlap->parameters.push_back(setting.parameter.get());
    }
    const auto dropped = std::erase_if(overlap->parameters, [&](const Parameter* parameter) {
      const Setting* own = find_setting(trial.settings, parameter->name);
      return own == nullptr || (own->parameter.get() != parameter &&
                                !is_same_distribution(*own->parameter, *parameter));
    });
    if (dropped > 0 || trial.settings.size() > overlap->parameters.size())
      overlap->is_partial = true;
  }
  return overlap.value_or(Overlap());
}

std::optional<Json> propose(const Overlap& overlap, std::span<const Observation> trials,
                            Sampler sampler, Random& random) {
  Space space;
  for (const Parameter* parameter : overlap.parameters) space.push_back(*parameter);
  History history(space, overlap.is_partial);
  Point point;
  for (const auto& trial : trials) {
    point.clear();
    for (const Parameter* parameter : overlap.parameters) {
      if (const auto value = value_in(trial, *parameter)) point.push_back(*value);
    }
    if (point.size() == space.size()) history.add(point, *trial.outcome);
  }
  const auto next = sampler(history, random);
  return next ? std::optional(to_external(settings_at(space, *next))) : std::nullopt;
}

}  // namespace

std::optional<Json> propose_shared(std::span<const Observation> trials, Sampler sampler,
                                   Random& random) {
  const Overlap overlap = overlap_of(trials, nullptr);
  if (overlap.parameters.empty()) return Json::object();
  return propose(overlap, trials, sampler, random);
}

Json propose_branch(const Parameter& asked, std::span<const Observation> trials, Sampler sampler,
                    Random& random) {
  Overlap overlap = overlap_of(trials, &asked);
  std::erase_if(overlap.parameters,
                [&](const Parameter* other) { return other->name == asked.name; });
  overlap.parameters.push_back(&asked);
  // Only a part of the proposal is used, so it says nothing about repeats.
  overlap.is_partial = true;
  return propose(overlap, trials, sampler, random).value_or(Json::object());
}

}  // namespace inspan

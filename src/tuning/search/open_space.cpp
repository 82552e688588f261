#include "tuning/search/open_space.h"

#include <algorithm>

#include "tuning/search/distribution.h"

namespace inspan {
namespace {

// A range that depends on another parameter's value can make a new branch in every trial.
constexpr std::size_t most_branches = 64;

std::optional<double> value_in(std::span<const Setting> settings, const Json* planned,
                               const Parameter& parameter) {
  if (const Setting* setting = find_setting(settings, parameter.name)) {
    if (setting->parameter.get() == &parameter ||
        (parameter.choices.empty() && setting->parameter->choices.empty())) {
      return parameter.admit(setting->value);
    }
    return from_external(parameter, to_external(*setting->parameter, setting->value));
  }
  if (planned == nullptr || !planned->contains(parameter.name)) return std::nullopt;
  return from_external(parameter, (*planned)[parameter.name]);
}

std::optional<Point> point_in(std::span<const Setting> settings, const Json* planned,
                              std::span<const Parameter* const> parameters) {
  Point point;
  for (const Parameter* parameter : parameters) {
    const auto value = value_in(settings, planned, *parameter);
    if (!value) return std::nullopt;
    point.push_back(*value);
  }
  return point;
}

}  // namespace

bool OpenSpace::Branch::narrow(const FinishedTrial& trial) {
  if (trial.outcome.kind != Outcome::Kind::complete ||
      (asked && !value_in(trial.settings, nullptr, *asked))) {
    return false;
  }
  if (!shared) {
    auto& all = shared.emplace();
    for (const auto& setting : trial.settings) all.push_back(setting.parameter.get());
    return true;
  }
  const auto dropped = std::erase_if(*shared, [&](const Parameter* parameter) {
    const Setting* own = find_setting(trial.settings, parameter->name);
    return own == nullptr || (own->parameter.get() != parameter &&
                              !is_same_distribution(*own->parameter, *parameter));
  });
  if (dropped == 0 && (is_partial || trial.settings.size() == shared->size())) return false;
  is_partial = true;
  return true;
}

void OpenSpace::Branch::catch_up(std::span<const FinishedTrial> trials) {
  bool has_changed = trials_read == 0;
  for (const auto& trial : trials.subspan(trials_read)) has_changed = narrow(trial) || has_changed;
  if (has_changed) {
    parameters = shared.value_or(std::vector<const Parameter*>());
    if (asked) {
      std::erase_if(parameters,
                    [name = asked->name](const Parameter* other) { return other->name == name; });
      parameters.push_back(&*asked);
    }
    Space space;
    for (const Parameter* parameter : parameters) space.push_back(*parameter);
    history = History(std::move(space), is_partial);
    trials_read = 0;
  }
  for (const auto& trial : trials.subspan(std::exchange(trials_read, trials.size()))) {
    if (const auto point = point_in(trial.settings, nullptr, parameters))
      history.add(*point, trial.outcome);
  }
}

std::optional<Json> OpenSpace::Branch::propose(std::span<const UnfinishedTrial> unfinished,
                                               Sampler sampler, Random& random) {
  std::vector<Point> added;
  for (const auto& trial : unfinished) {
    if (const auto point = point_in(trial.settings, trial.planned, parameters))
      history.add(added.emplace_back(*point), *trial.outcome);
  }
  const auto next = sampler(history, random);
  for (; !added.empty(); added.pop_back()) history.remove_last(added.back());
  return next ? std::optional(to_external(settings_at(history.space(), *next))) : std::nullopt;
}

OpenSpace::Branch& OpenSpace::branch_of(const Parameter* asked) const {
  const auto known = std::ranges::find_if(branches_, [&](const Branch& branch) {
    if (asked == nullptr || !branch.asked) return asked == nullptr && !branch.asked;
    return asked->name == branch.asked->name && is_same_distribution(*asked, *branch.asked);
  });
  if (known != branches_.end()) {
    branches_.splice(branches_.begin(), branches_, known);
  } else {
    if (branches_.size() == most_branches) branches_.pop_back();
    Branch& branch = branches_.emplace_front();
    if (asked != nullptr) branch.asked = *asked;
    // Only a part of a branch's proposal is used, so it says nothing about repeats.
    branch.is_partial = asked != nullptr;
  }
  branches_.front().catch_up(finished_);
  return branches_.front();
}

void OpenSpace::add(Settings settings, Outcome outcome) {
  finished_.push_back({.settings = std::move(settings), .outcome = std::move(outcome)});
}

std::optional<Json> OpenSpace::propose_shared(std::span<const UnfinishedTrial> unfinished,
                                              Sampler sampler, Random& random) const {
  Branch& all = branch_of(nullptr);
  if (all.parameters.empty()) return Json::object();
  return all.propose(unfinished, sampler, random);
}

Json OpenSpace::propose_branch(const Parameter& asked, std::span<const UnfinishedTrial> unfinished,
                               Sampler sampler, Random& random) const {
  return branch_of(&asked).propose(unfinished, sampler, random).value_or(Json::object());
}

}  // namespace inspan

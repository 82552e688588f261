#include "tuning/search/open_space.h"

#include <algorithm>

#include "tuning/search/distribution.h"

namespace inspan {
namespace {

// A range that depends on another parameter's value can make a new branch in every trial.
constexpr std::size_t most_branches = 64;

}  // namespace

bool OpenSpace::Branch::narrow(const SeenTrial& trial) {
  // One that was cut short may not have asked for all, so it counts only for want of another.
  const bool counts =
      trial.outcome.kind == Outcome::Kind::complete || (trial.outcome.is_cut_short() && !shared);
  if (!counts || (asked && !value_in(trial.settings, Json(), *asked))) {
    return false;
  }
  if (!shared) {
    auto& all = shared.emplace();
    first_settings = trial.settings;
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

void OpenSpace::Branch::catch_up(std::span<const SeenTrial> trials, const Unfinished& unfinished) {
  bool has_changed = trials_read == 0;
  for (const auto& trial : trials.subspan(trials_read)) has_changed = narrow(trial) || has_changed;
  for (auto paused = unfinished.begin(); paused != unfinished.end() && !shared; ++paused)
    has_changed = narrow(paused->second) || has_changed;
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
    if (const auto point = point_in(trial.settings, Json(), parameters))
      history.add(*point, trial.outcome);
  }
}

std::optional<Json> OpenSpace::Branch::propose(const Unfinished& unfinished, std::size_t except,
                                               const Sampler& sampler, Random& random) {
  std::vector<Point> added;
  for (const auto& [place, trial] : unfinished) {
    if (place == except) continue;
    if (const auto point = point_in(trial.settings, trial.proposal, parameters))
      history.add(added.emplace_back(*point), trial.outcome);
  }
  const auto next = sampler.propose(history, random);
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
  branches_.front().catch_up(finished_, unfinished_);
  return branches_.front();
}

void OpenSpace::observe(std::size_t trial, const StoredParameters& stored, const Outcome& outcome) {
  unfinished_.erase(trial);
  if (outcome.kind == Outcome::Kind::running || outcome.kind == Outcome::Kind::paused) {
    if (!stored.settings.empty() || !stored.proposal.empty())
      unfinished_[trial] = {stored.settings, stored.proposal, outcome};
  } else if (outcome.kind != Outcome::Kind::ignored) {
    finished_.push_back({.settings = stored.settings, .outcome = outcome});
  }
}

std::optional<Configuration> OpenSpace::configure(std::size_t trial, const StoredParameters& stored,
                                                  const Sampler& sampler, Random& random) const {
  Configuration configuration{
      .asked_before = stored.settings, .fixed = stored.fixed, .proposal = stored.proposal};
  if (!stored.settings.empty() || !stored.proposal.empty()) return configuration;
  Branch& all = branch_of(nullptr);
  const auto proposal = all.parameters.empty() ? std::optional(Json::object())
                                               : all.propose(unfinished_, trial, sampler, random);
  // The shared parameters are all there are, and their every configuration has been tried.
  if (!proposal && stored.fixed.empty()) return std::nullopt;
  configuration.proposal = proposal.value_or(Json());
  return configuration;
}

Json OpenSpace::propose(std::size_t trial, const Parameter& asked, const Sampler& sampler,
                        Random& random) const {
  return branch_of(&asked).propose(unfinished_, trial, sampler, random).value_or(Json::object());
}

}  // namespace inspan

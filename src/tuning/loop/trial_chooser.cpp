#include "tuning/loop/trial_chooser.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "tuning/search/distribution.h"

namespace inspan {

std::optional<AssignedTrial> TrialChooser::next() const {
  for (const Trial* trial : cache_.unfinished()) {
    if (trial->state != TrialState::waiting) continue;
    AssignedTrial waiting{.id = trial->id,
                          .number = trial->number,
                          .fixed = trial->fixed,
                          .proposal = trial->proposal,
                          .is_rerun = !trial->settings.empty() || !trial->proposal.empty()};
    if (options_.is_open() || trial->point) waiting.settings = trial->settings;
    if (trial->point || (options_.is_open() && waiting.is_rerun)) return waiting;
    if (auto completed = complete(waiting)) return completed;
  }
  return complete({.number = std::ssize(cache_.trials())});
}

// Absent as well if one of its fixed values is outside the space.
std::optional<AssignedTrial> TrialChooser::complete(AssignedTrial trial) const {
  Random random(options_.seed, trial.number);
  if (options_.is_open()) {
    const auto proposal =
        cache_.open_space().propose_shared(unfinished(trial.id), options_.sampler, random);
    trial.proposal = proposal.value_or(Json());
    return proposal || !trial.fixed.empty() ? std::optional(trial) : std::nullopt;
  }
  const Space& space = options_.definition.space;
  auto point = options_.sampler(cache_.history(), random);
  if (!point) point = left_out_point();
  for (std::size_t i = 0; point && i < space.size(); ++i) {
    if (!trial.fixed.contains(space[i].name)) continue;
    const auto value = from_external(space[i], trial.fixed[space[i].name]);
    if (!value) return std::nullopt;
    (*point)[i] = *value;
  }
  if (!point) return std::nullopt;
  // The fixed values may have made it one that has been tried.
  for (int attempt = 0; attempt < 100 && !trial.fixed.empty() && cache_.history().has_tried(*point);
       ++attempt) {
    for (std::size_t i = 0; i < space.size(); ++i) {
      if (!trial.fixed.contains(space[i].name)) (*point)[i] = space[i].from_unit(random.uniform());
    }
  }
  trial.settings = settings_at(space, *point);
  return trial;
}

// A configuration that was left out failed along with everything else, so it has not had its turn.
std::optional<Point> TrialChooser::left_out_point() const {
  const auto& trials = cache_.trials();
  std::set<std::optional<Point>> counted{std::nullopt};
  for (const auto& trial : trials) {
    if (!trial.left_out) counted.insert(trial.point);
  }
  const auto found = std::ranges::find_if(
      trials, [&](const Trial& trial) { return !counted.contains(trial.point); });
  return found != trials.end() ? found->point : std::nullopt;
}

std::vector<UnfinishedTrial> TrialChooser::unfinished(std::int64_t except) const {
  std::vector<UnfinishedTrial> others;
  for (const Trial* trial : cache_.unfinished()) {
    if (trial->id == except) continue;
    others.push_back({.settings = trial->settings,
                      .planned = &trial->proposal,
                      .outcome = &cache_.outcome_of(*trial)});
  }
  return others;
}

Json TrialChooser::propose(const AssignedTrial& trial, const Parameter& asked) const {
  Random random(options_.seed ^ std::stoull(stable_hash(asked.name), nullptr, 16), trial.number);
  return cache_.open_space().propose_branch(asked, unfinished(trial.id), options_.sampler, random);
}

bool TrialChooser::should_prune(const AssignedTrial& trial, const Trace& trace) const {
  if (options_.pruner.kind == Pruner::Kind::none || !trace.is_at_mark()) return false;
  std::vector<const Outcome*> others;
  const Trial* own = cache_.find(trial.id);
  const Outcome* except = own != nullptr ? &cache_.outcome_of(*own) : nullptr;
  for (const auto& outcome : cache_.outcomes()) {
    if (&outcome != except && outcome.kind != Outcome::Kind::ignored) others.push_back(&outcome);
  }
  return options_.pruner.should_prune(trace, others);
}

}  // namespace inspan

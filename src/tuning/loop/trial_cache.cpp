#include "tuning/loop/trial_cache.h"

#include <algorithm>
#include <cmath>

namespace inspan {

void TrialCache::sync() {
  // In pieces, so that not all curves are in memory at once.
  constexpr std::size_t most_at_once = 500;
  Ids ids;
  if (is_valid_) {
    for (const Trial* trial : unfinished()) ids.push_back(trial->id);
  }
  std::ranges::copy(reader_.ids_after(trials_.empty() || !is_valid_ ? 0 : trials_.back().id),
                    std::back_inserter(ids));
  std::vector<std::pair<Trial, Outcome>> fresh;
  for (std::size_t from = 0; from < ids.size(); from += most_at_once) {
    const auto piece = std::span(ids).subspan(from, std::min(most_at_once, ids.size() - from));
    for (auto& trial : reader_.load({piece.begin(), piece.end()}, curves_))
      fresh.push_back(digest(std::move(trial)));
  }
  if (!std::exchange(is_valid_, true)) clear();
  for (auto& [trial, outcome] : fresh) absorb(std::move(trial), std::move(outcome));
}

void TrialCache::sync(std::int64_t id) {
  auto [trial, outcome] = digest(std::move(reader_.load({id}, curves_).front()));
  absorb(std::move(trial), std::move(outcome));
}

void TrialCache::clear() {
  trials_.clear();
  outcomes_.clear();
  unfinished_.clear();
  space_ = make_search_space(definition_.space);
  closed_ = {};
  best_.reset();
}

std::size_t TrialCache::place_of(std::int64_t id) const {
  return std::ranges::lower_bound(trials_, id, {}, &Trial::id) - trials_.begin();
}

const Trial* TrialCache::find(std::int64_t id) const {
  const auto found = std::ranges::lower_bound(trials_, id, {}, &Trial::id);
  return found != trials_.end() && found->id == id ? &*found : nullptr;
}

std::pair<Trial, Outcome> TrialCache::digest(Trial trial) const {
  using enum Outcome::Kind;
  Outcome outcome{.trace = Trace(definition_.keeps_best)};
  for (std::size_t i = 0; trial.value() && i < trial.values.size(); ++i)
    outcome.losses.push_back(as_loss(trial.values[i], definition_.objectives.at(i).direction));
  for (const auto& point : std::exchange(trial.curve, {}))
    outcome.trace.add(as_loss(point.value, definition_.objective().direction));
  if (trial.is_finished()) outcome.kind = trial.left_out ? ignored : failed;
  if (trial.state == TrialState::pruned) outcome.kind = pruned;
  if (trial.is_complete()) outcome.kind = complete;
  return {std::move(trial), std::move(outcome)};
}

void TrialCache::absorb(Trial fresh, Outcome outcome) {
  const std::size_t index = place_of(fresh.id);
  if (index == trials_.size()) {
    trials_.emplace_back();
    outcomes_.emplace_back();
    unfinished_.insert(index);
  }
  const Trial& trial = trials_[index] = std::move(fresh);
  if (trial.is_finished()) unfinished_.erase(index);
  if (trial.is_finished() && !trial.left_out) ++closed_.finished;
  if (trial.state == TrialState::pruned) ++closed_.pruned;
  if (trial.is_complete()) {
    ++closed_.complete;
    // Among equals the first, as in Optuna.
    if (!best_ || std::pair(outcome.loss(), index) < std::pair(outcomes_[*best_].loss(), *best_))
      best_ = index;
  }
  space_->observe(index, parameters_of(trial), outcome);
  outcomes_[index] = std::move(outcome);
}

std::vector<const Trial*> TrialCache::unfinished() const {
  std::vector<const Trial*> trials;
  for (const std::size_t index : unfinished_) trials.push_back(&trials_[index]);
  return trials;
}

TrialCounts TrialCache::counts() const {
  TrialCounts counts = closed_;
  for (const Trial* trial : unfinished()) {
    if (trial->state == TrialState::waiting) ++counts.waiting;
    // Whether a trial that Optuna runs is still alive cannot be known, so we never wait for one.
    if (trial->state == TrialState::running && !trial->worker.empty()) ++counts.running;
  }
  return counts;
}

}  // namespace inspan

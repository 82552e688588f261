#include "tuning/loop/trial_cache.h"

#include <algorithm>
#include <cmath>

namespace inspan {

// Workers and Optuna all take the oldest waiting trial, so only the front of that queue can move.
std::optional<Ids> TrialCache::changed_ids() {
  constexpr std::size_t window = 64;
  const auto reopened = paused_.empty() ? Ids() : reader_.reopened();
  if (!reopened) return std::nullopt;
  Ids ids;
  for (const std::int64_t id : std::set(reopened->begin(), reopened->end())) {
    if (const Trial* trial = find(id); trial != nullptr && trial->is_paused) ids.push_back(id);
  }
  for (const std::size_t place : running_) ids.push_back(trials_[place].id);
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    Ids front;
    while (next != waiting_.end() && front.size() < window) front.push_back(trials_[*next++].id);
    const Ids taken = reader_.no_longer_waiting(front);
    if (taken.empty()) break;
    ids.insert(ids.end(), taken.begin(), taken.end());
  }
  std::ranges::sort(ids);
  return ids;
}

void TrialCache::sync() {
  const auto changed = is_valid_ ? changed_ids() : std::nullopt;
  is_valid_ = changed.has_value();
  Ids ids = changed.value_or(Ids());
  std::ranges::copy(reader_.ids_after(trials_.empty() || !is_valid_ ? 0 : trials_.back().id),
                    std::back_inserter(ids));
  auto fresh = read(ids);
  if (!std::exchange(is_valid_, true)) clear();
  absorb(std::move(fresh));
}

void TrialCache::sync(std::int64_t id) {
  absorb(read({id}));
}

std::vector<TrialCache::Digest> TrialCache::read(const Ids& ids) {
  // In pieces, so that not all rows are in memory at once.
  constexpr std::size_t most_at_once = 500;
  std::vector<Digest> digests;
  for (std::size_t from = 0; from < ids.size(); from += most_at_once) {
    const auto piece = std::span(ids).subspan(from, std::min(most_at_once, ids.size() - from));
    Ids with_curves;
    for (auto& trial : reader_.load({piece.begin(), piece.end()})) {
      if (curves_ == Curves::of_all || trial.state == TrialState::pruned)
        with_curves.push_back(trial.id);
      Outcome outcome = outcome_of(trial, definition_.objectives, Trace(definition_.keeps_best));
      digests.emplace_back(std::move(trial), std::move(outcome));
    }
    reader_.read_curves(with_curves, [&, place = from](std::int64_t id, CurvePoint point) mutable {
      while (ids[place] != id) ++place;
      auto& [trial, outcome] = digests[place];
      add_to_trace(outcome.trace, trial.progress, point, definition_.objective().direction);
      outcome.cost.reports = std::max(outcome.cost.reports, outcome.trace.reports());
    });
  }
  return digests;
}

std::vector<CurvePoint> TrialCache::read_curve(std::int64_t id) {
  std::vector<CurvePoint> curve;
  reader_.read_curves({id}, [&](std::int64_t /*id*/, CurvePoint point) { curve.push_back(point); });
  return curve;
}

void TrialCache::clear() {
  trials_.clear();
  outcomes_.clear();
  running_.clear();
  waiting_.clear();
  paused_.clear();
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

// The one change to a finished trial comes with a new one, which is how every worker learns of it.
bool TrialCache::leave_out(std::int64_t number) {
  const auto failed = std::ranges::lower_bound(trials_, number, {}, &Trial::number);
  if (failed == trials_.end() || failed->number != number || failed->state != TrialState::fail ||
      std::exchange(failed->left_out, true)) {
    return false;
  }
  outcomes_[failed - trials_.begin()].kind = Outcome::Kind::ignored;
  --closed_.finished;
  return true;
}

void TrialCache::absorb(std::vector<Digest> fresh) {
  std::vector<std::int64_t> replaced;
  for (auto& [trial, outcome] : fresh) {
    if (trial.rerun_of) replaced.push_back(*trial.rerun_of);
    absorb(std::move(trial), std::move(outcome));
  }
  if (std::ranges::count_if(replaced, [this](auto number) { return leave_out(number); }) == 0)
    return;
  space_ = make_search_space(definition_.space);
  for (std::size_t place = 0; place < trials_.size(); ++place)
    space_->observe(place, parameters_of(trials_[place]), outcomes_[place]);
}

void TrialCache::absorb(Trial fresh, Outcome outcome) {
  const std::size_t index = place_of(fresh.id);
  if (index == trials_.size()) {
    trials_.emplace_back();
    outcomes_.emplace_back();
  }
  const Trial& trial = trials_[index] = std::move(fresh);
  running_.erase(index);
  waiting_.erase(index);
  if (paused_.erase(index) > 0) {
    --closed_.finished;
    --closed_.pruned;
  }
  if (trial.is_paused) paused_.insert(index);
  if (!trial.is_finished())
    (trial.state == TrialState::running ? running_ : waiting_).insert(index);
  if (trial.is_finished() && !trial.left_out) ++closed_.finished;
  if (trial.state == TrialState::pruned) ++closed_.pruned;
  if (trial.is_complete()) ++closed_.complete;
  if (trial.can_be_best() && definition_.objective().ranks_trials()) {
    // Among equals the first, as in Optuna.
    if (!best_ || std::tie(outcome.losses, index) < std::tie(outcomes_[*best_].losses, *best_))
      best_ = index;
  }
  space_->observe(index, parameters_of(trial), outcome);
  outcomes_[index] = std::move(outcome);
}

TrialCounts TrialCache::counts() const {
  TrialCounts counts = closed_;
  counts.waiting = waiting_.size();
  counts.paused = paused_.size();
  // Whether a trial that Optuna runs is still alive cannot be known, so we never wait for one.
  counts.running = std::ranges::count_if(
      running_, [&](std::size_t place) { return !trials_[place].worker.empty(); });
  return counts;
}

}  // namespace inspan

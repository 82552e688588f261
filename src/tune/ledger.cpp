#include "tune/ledger.h"

#include <algorithm>

namespace inspan {

void Ledger::sync() {
  for (const std::int64_t id : store_.ids_after(trials_.empty() ? 0 : trials_.back().id)) {
    unfinished_.insert(trials_.size());
    trials_.push_back({.id = id});
    places_.emplace_back();
  }
  for (const std::size_t index : std::set(unfinished_)) {
    trials_[index] = store_.load(trials_[index].id);
    absorb(index);
  }
}

void Ledger::clear() {
  trials_.clear();
  unfinished_.clear();
  places_.clear();
  history_ = History(history_.space());
  closed_ = {};
  best_.reset();
}

const Trial& Ledger::find(std::int64_t id) const {
  return *std::ranges::lower_bound(trials_, id, {}, &Trial::id);
}

void Ledger::absorb(std::size_t index) {
  const Trial& trial = trials_[index];
  const auto loss = [&](const Trial& of) {
    return of.value.value_or(0) * (direction_ == Direction::minimize ? 1 : -1);
  };
  Outcome outcome;
  if (trial.is_finished()) {
    unfinished_.erase(index);
    outcome.kind = trial.left_out ? Outcome::Kind::ignored : Outcome::Kind::failed;
    if (!trial.left_out) ++closed_.finished;
  }
  if (trial.state == TrialState::complete && trial.value) {
    outcome = {.kind = Outcome::Kind::complete, .loss = loss(trial)};
    ++closed_.complete;
    // Among equals the first, as in Optuna.
    if (!best_ || std::pair(outcome.loss, index) < std::pair(loss(trials_[*best_]), *best_)) {
      best_ = index;
    }
  }
  if (auto& place = places_[index]) {
    history_.update(*place, outcome);
  } else if (trial.point) {
    place = history_.add(*trial.point, outcome);
  }
}

std::vector<const Trial*> Ledger::unfinished() const {
  std::vector<const Trial*> trials;
  for (const std::size_t index : unfinished_) trials.push_back(&trials_[index]);
  return trials;
}

Tally Ledger::tally() const {
  Tally tally = closed_;
  for (const Trial* trial : unfinished()) {
    if (trial->state == TrialState::waiting) ++tally.waiting;
    // Whether a trial that Optuna runs is still alive cannot be known, so we never wait for one.
    if (trial->state == TrialState::running && !trial->worker.empty()) ++tally.running;
  }
  return tally;
}

std::optional<Ledger::Next> Ledger::choose(Sampler sampler, std::uint64_t seed) {
  const auto sample = [&](std::int64_t number) {
    Random random(seed, number);
    const auto point = sampler(history_, random);
    return point ? point : left_out_point();
  };
  for (const Trial* trial : unfinished()) {
    if (trial->state != TrialState::waiting) continue;
    auto point = trial->point;
    if (!point) {
      point = sample(trial->number);
      if (point) point = store_.with_fixed_values(trial->id, *point);
    }
    if (point) return Next{trial->id, trial->number, *point, trial->point.has_value()};
  }
  const auto number = static_cast<std::int64_t>(trials_.size());
  const auto point = sample(number);
  if (!point) return std::nullopt;
  return Next{.id = store_.add(number), .number = number, .point = *point};
}

// A configuration that was left out failed along with everything else, so it has not had its turn.
std::optional<Point> Ledger::left_out_point() const {
  std::set<std::optional<Point>> counted{std::nullopt};
  for (const auto& trial : trials_) {
    if (!trial.left_out) counted.insert(trial.point);
  }
  const auto found = std::ranges::find_if(
      trials_, [&](const Trial& trial) { return !counted.contains(trial.point); });
  return found != trials_.end() ? found->point : std::nullopt;
}

}  // namespace inspan

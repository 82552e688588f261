#include "tuning/search/history.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace inspan {
namespace {

using Trials = std::vector<std::size_t>;

// `pruned` all have `marks` marks. A poor trial that was let through because it came early thus
// does not outrank better ones that were stopped later on.
Trials merge_pruned(const Trials& longer, Trials pruned, std::size_t marks,
                    std::span<const Outcome> outcomes) {
  const auto loss_then = [&](std::size_t trial) {
    const auto all = outcomes[trial].trace.marks();
    return marks > 0 && all.size() >= marks ? all[marks - 1] : -INFINITY;
  };
  std::vector<float> rivals(longer.size());
  std::ranges::transform(longer, rivals.begin(), loss_then);
  std::ranges::sort(rivals);
  std::ranges::stable_sort(pruned, {}, loss_then);

  Trials merged;
  std::size_t taken = 0;
  for (const std::size_t trial : pruned) {
    while (taken < longer.size() && (taken == 0 || rivals[taken] <= loss_then(trial))) {
      merged.push_back(longer[taken++]);
    }
    merged.push_back(trial);
  }
  while (taken < longer.size()) merged.push_back(longer[taken++]);
  return merged;
}

}  // namespace

std::size_t History::add(const Point& point, Outcome outcome) {
  add_foreign(point, std::move(outcome));
  if (!is_partial_) ++tried_[point];
  return outcomes_.size() - 1;
}

void History::add_foreign(const Point& point, Outcome outcome) {
  for (std::size_t i = 0; i < space_.size(); ++i) {
    units_[i].push_back(static_cast<float>(space_[i].to_unit(point[i])));
  }
  outcomes_.push_back(std::move(outcome));
}

void History::remove_last(const Point& point) {
  for (auto& column : units_) column.pop_back();
  if (!is_partial_ && --tried_.at(point) == 0) tried_.erase(point);
  outcomes_.pop_back();
}

std::vector<std::size_t> History::shortlist() const {
  constexpr std::size_t best_count = 100;
  constexpr std::size_t spread_count = 450;
  constexpr std::size_t newest_count = 450;
  const std::size_t size = outcomes_.size();
  Trials trials(size > best_count + spread_count + newest_count ? newest_count : size);
  const std::size_t older = size - trials.size();
  std::iota(trials.begin(), trials.end(), older);
  if (older == 0) return trials;

  std::vector<std::pair<double, std::size_t>> losses;
  losses.reserve(older);
  for (std::size_t trial = 0; trial < older; ++trial) {
    const Outcome& outcome = outcomes_[trial];
    if (outcome.kind == Outcome::Kind::complete) losses.emplace_back(outcome.loss(), trial);
    if (outcome.kind == Outcome::Kind::running) trials.push_back(trial);
  }
  const auto best = std::span(losses).first(std::min(best_count, losses.size()));
  std::ranges::nth_element(losses, losses.begin() + std::ssize(best));
  for (const auto& [loss, trial] : best) trials.push_back(trial);
  for (std::size_t i = 0; i < spread_count; ++i) trials.push_back(i * older / spread_count);
  std::ranges::sort(trials);
  trials.erase(std::ranges::unique(trials).begin(), trials.end());
  return trials;
}

std::size_t History::result_count() const {
  return std::ranges::count_if(outcomes_, &Outcome::is_result);
}

std::vector<std::size_t> History::best_first(std::size_t most) const {
  Trials trials;
  std::map<std::size_t, Trials, std::greater<>> pruned;
  for (const std::size_t trial : shortlist()) {
    const Outcome& outcome = outcomes_[trial];
    if (outcome.kind == Outcome::Kind::complete) trials.push_back(trial);
    if (outcome.kind == Outcome::Kind::pruned)
      pruned[outcome.trace.marks().size()].push_back(trial);
  }
  const std::size_t sorted = pruned.empty() ? std::min(most, trials.size()) : trials.size();
  std::ranges::partial_sort(
      trials, trials.begin() + static_cast<std::ptrdiff_t>(sorted), {},
      [&](std::size_t trial) { return std::pair(outcomes_[trial].loss(), trial); });
  for (auto& [marks, group] : pruned)
    trials = merge_pruned(trials, std::move(group), marks, outcomes_);
  trials.resize(std::min(most, trials.size()));
  return trials;
}

}  // namespace inspan

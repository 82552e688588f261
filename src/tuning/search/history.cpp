#include "tuning/search/history.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tuning/search/distribution.h"
#include "tuning/search/pareto.h"
#include "tuning/search/random.h"

namespace inspan {
namespace {

using Trials = std::vector<std::size_t>;

// Absent for a choice that `parameter` does not have.
std::optional<double> unit_of(const Setting& setting, const Parameter& parameter) {
  const Json value = to_external(*setting.parameter, setting.value);
  if (const auto admitted = from_external(parameter, value)) return parameter.to_unit(*admitted);
  if (!parameter.choices.empty() || !value.is_number()) return std::nullopt;
  // So far out, it says nothing more about the inside.
  constexpr double reach = 3;
  const double unit = parameter.to_unit(value);
  return std::isnan(unit) ? -reach : std::clamp(unit, -reach, 1 + reach);
}

}  // namespace

std::size_t History::add(const Point& point, Outcome outcome) {
  for (std::size_t i = 0; i < space_.size(); ++i)
    units_[i].push_back(static_cast<float>(space_[i].to_unit(point[i])));
  outcomes_.push_back(std::move(outcome));
  if (!is_partial_) ++tried_[point];
  return outcomes_.size() - 1;
}

bool History::add_foreign(std::span<const Setting> settings, Outcome outcome) {
  Random random(outcomes_.size(), 0);
  std::vector<float> row;
  bool shares_one = false;
  for (const Parameter& parameter : space_) {
    const Setting* setting = find_setting(settings, parameter.name);
    shares_one = shares_one || setting != nullptr;
    // What the script took in its place is not known, so no value may get the credit.
    const double unknown = parameter.choices.empty() ? 0.5 : random.uniform();
    const auto unit = setting != nullptr ? unit_of(*setting, parameter)
                                         : parameter.to_unit(parameter.from_unit(unknown));
    if (!unit) return false;
    row.push_back(static_cast<float>(*unit));
  }
  if (!shares_one) return false;
  for (std::size_t i = 0; i < row.size(); ++i) units_[i].push_back(row[i]);
  outcomes_.push_back(std::move(outcome));
  return true;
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

  Trials complete;
  for (std::size_t trial = 0; trial < older; ++trial) {
    const Outcome& outcome = outcomes_[trial];
    if (outcome.kind == Outcome::Kind::complete && outcome.is_feasible()) complete.push_back(trial);
    if (outcome.kind == Outcome::Kind::running) trials.push_back(trial);
  }
  if (!complete.empty() && outcomes_[complete.front()].more_objectives() > 0) {
    std::vector<Losses> losses;
    for (const std::size_t trial : complete) losses.emplace_back(outcomes_[trial].losses);
    const Trials front = pareto_set(losses);
    for (std::size_t i = 0; i < best_count; ++i)
      trials.push_back(complete[front[i * front.size() / best_count]]);
  } else {
    const auto best = std::span(complete).first(std::min(best_count, complete.size()));
    std::ranges::nth_element(complete, complete.begin() + std::ssize(best), {},
                             [&](auto trial) { return std::pair(outcomes_[trial].loss(), trial); });
    trials.insert(trials.end(), best.begin(), best.end());
  }
  for (std::size_t i = 0; i < spread_count; ++i) trials.push_back(i * older / spread_count);
  std::ranges::sort(trials);
  trials.erase(std::ranges::unique(trials).begin(), trials.end());
  return trials;
}

std::size_t History::result_count() const {
  return std::ranges::count_if(outcomes_, &Outcome::is_result);
}

std::vector<std::size_t> History::best_first(std::size_t most, Merit merit) const {
  Trials trials = shortlist();
  std::erase_if(trials, [&](std::size_t trial) { return !outcomes_[trial].is_result(); });
  std::vector<const Outcome*> results;
  results.reserve(trials.size());
  for (const std::size_t trial : trials) results.push_back(&outcomes_[trial]);
  Trials order = standings(results, merit);
  order.resize(std::min(most, order.size()));
  for (std::size_t& place : order) place = trials[place];
  return order;
}

}  // namespace inspan

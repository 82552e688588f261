#include "tuning/study/repeats.h"

#include <algorithm>
#include <numeric>

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/search/student.h"

namespace inspan {
namespace {

// With the same seed for both, what the seed does to both drops out.
Estimate lead_of(const Repeated& leader, const Repeated& other, Direction direction) {
  std::vector<double> leads;
  for (std::size_t time = 0; time < std::min(leader.values.size(), other.values.size()); ++time)
    leads.push_back(as_loss(other.values[time] - leader.values[time], direction));
  return estimate_of(leads);
}

std::string trials_text(const std::vector<std::string>& numbers) {
  return (numbers.size() == 1 ? "trial " : "trials ") + join(numbers, ", ");
}

void rank_repeated(Repeats& repeats, Direction direction) {
  for (Repeated& each : repeats.trials) each.estimate = estimate_of(each.values);
  std::ranges::stable_sort(repeats.trials, {}, [&](const Repeated& each) {
    const double mean = each.estimate.mean;
    return std::pair(each.estimate.count < 2,
                     std::isnan(mean) ? INFINITY : as_loss(mean, direction));
  });
  for (std::size_t i = 1; i < repeats.trials.size(); ++i)
    repeats.trials[i].lead = lead_of(repeats.trials[0], repeats.trials[i], direction);
}

}  // namespace

Estimate estimate_of(std::span<const double> values) {
  std::vector<double> known;
  std::ranges::copy_if(values, std::back_inserter(known), [](double x) { return !std::isnan(x); });
  Estimate estimate{.count = known.size()};
  const auto count = static_cast<double>(known.size());
  if (known.empty()) return estimate;
  const bool are_equal = std::ranges::min(known) == std::ranges::max(known);
  estimate.mean = are_equal ? known.front() : std::reduce(known.begin(), known.end()) / count;
  if (known.size() < 2) return estimate;
  double squares = 0;
  for (const double value : known) squares += std::pow(value - estimate.mean, 2);
  estimate.deviation = std::sqrt(squares / (count - 1));
  estimate.margin = student_bound(0.95, count - 1) * estimate.deviation / std::sqrt(count);
  return estimate;
}

std::string Repeats::verdict(const Trial* winner_of_search) const {
  if (trials.empty() || trials.front().estimate.count < 2)
    return "too few repeats have a result to tell the noise";
  const auto is_constant = [](const Repeated& each) { return !(each.estimate.deviation > 0); };
  if (std::ranges::all_of(trials, is_constant)) {
    return fmt::format(
        "each configuration gave the same {} every time, so this shows nothing about the noise\n{}",
        objective.metric,
        varied.empty() ? "vary the script's seed, as in --vary 'seed=int(1,5)'"
                       : "check that the script uses " + varied);
  }
  const Repeated& leader = trials.front();
  std::vector<std::string> close;
  std::vector<std::string> behind;
  std::vector<std::string> unknown;
  for (const Repeated& other : std::span(trials).subspan(1)) {
    auto& group = other.is_clearly_behind() ? behind : close;
    (other.lead.count < 2 ? unknown : group).push_back(std::to_string(other.trial->number));
  }
  std::vector<std::string> lines;
  const std::int64_t number = leader.trial->number;
  if (!close.empty()) {
    lines.push_back(
        fmt::format("trial {} has the best mean {}, but the difference to {} is within the noise",
                    number, objective.metric, trials_text(close)));
  }
  if (!behind.empty()) {
    lines.push_back(fmt::format("trial {} has a clearly better {} than {}", number,
                                objective.metric, trials_text(behind)));
  }
  if (!unknown.empty())
    lines.push_back(
        fmt::format("too few repeats of {} have a result to compare", trials_text(unknown)));
  const auto winner = std::ranges::find(trials, winner_of_search, &Repeated::trial);
  if (winner != trials.end() && winner->is_clearly_behind())
    lines.push_back(fmt::format("so trial {} won the search by luck", winner->trial->number));
  if (lines.empty())
    lines.push_back(fmt::format("one run's {} varies by about {:.2g}", objective.metric,
                                leader.estimate.deviation));
  if (infeasible_runs > 0)
    lines.push_back(count_of(infeasible_runs, "repeat") + " broke a constraint");
  return join(lines, "\n");
}

std::vector<Repeats> summarise_repeats(const StudyResults& search, const StudyResults& runs,
                                       std::span<const std::int64_t> only) {
  constexpr std::size_t most_times = 100'000;
  const Json varied = runs.study.record.value("varied", Json());
  std::vector<Repeats> all;
  for (const Objective& objective : search.study.objectives) {
    const std::size_t place = all.size();
    Repeats& repeats =
        all.emplace_back(objective, varied.is_string() ? printable(varied.get<std::string>()) : "");
    for (const Trial& run : runs.trials) {
      if (!run.repeats || run.left_out || run.repeats->second >= most_times) continue;
      const auto [number, time] = *run.repeats;
      const auto trial = std::ranges::find(search.trials, number, &Trial::number);
      if (trial == search.trials.end() || (!only.empty() && std::ranges::count(only, number) == 0))
        continue;
      auto own = std::ranges::find(repeats.trials, &*trial, &Repeated::trial);
      if (own == repeats.trials.end()) own = repeats.trials.insert(own, {.trial = &*trial});
      own->values.resize(std::max(own->values.size(), time + 1), NAN);
      if (run.is_complete() && place < run.values.size()) own->values[time] = run.values[place];
      if (!run.is_feasible()) ++repeats.infeasible_runs;
    }
    rank_repeated(repeats, objective.direction);
  }
  return all;
}

std::vector<StoredStudy> repeats_of(Database& database, const StoredStudy& study) {
  auto studies = all_studies(database);
  // An earlier study may have had the same name.
  std::erase_if(studies, [&](const StoredStudy& each) {
    return each.repeats() != study.name || each.id < study.id;
  });
  return studies;
}

}  // namespace inspan

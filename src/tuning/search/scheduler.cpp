#include "tuning/search/scheduler.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "tuning/search/halving_plan.h"
#include "tuning/search/standings.h"

namespace inspan {
namespace {

// Before this share of its training, a trial's loss says too little.
constexpr double earliest_share = 1.0 / 32;
// Past the first rung a loss says more, and a trial that goes on costs more.
constexpr double later_reduction = 5;
constexpr std::size_t fewest_for_median = 3;

struct Placing {
  std::size_t rivals = 0;
  std::size_t better = 0;
};

Placing placing_of(std::size_t trial, Outcomes trials, std::size_t marks, bool only_complete) {
  const Outcome& own = *trials[trial];
  std::vector rivals{&own};
  for (const Outcome* other : trials) {
    const bool counts = only_complete ? other->kind == Outcome::Kind::complete
                                      : other->kind != Outcome::Kind::ignored;
    if (other != &own && counts && other->trace.marks().size() >= marks) rivals.push_back(other);
  }
  return {.rivals = rivals.size() - 1,
          .better = places_at(rivals, marks, 0, Outlook::none).front()};
}

struct Rung {
  std::size_t marks = 0;
  double one_in = 0;  // trials passes it
};

// The last of ASHA's rungs that `trace` has reached.
std::optional<Rung> last_rung(const Scheduler& scheduler, const Trace& trace, std::size_t length) {
  const auto marks_at = [](double reports) { return Trace::marks_for(std::lround(reports)); };
  const std::size_t reached = trace.marks().size();
  std::optional<Rung> last;
  if (scheduler.first_rung > 0) {
    auto rung = static_cast<double>(scheduler.first_rung);
    while (marks_at(rung) <= reached) {
      last = {marks_at(rung), scheduler.reduction};
      rung *= scheduler.reduction;
    }
    return last;
  }
  const auto full = static_cast<double>(length);
  const double earliest = std::max(earliest_share * full, 0.5);
  double rung = full / scheduler.reduction;
  while (rung >= earliest && !last) {
    const double below = rung / scheduler.reduction;
    if (marks_at(rung) <= reached)
      last = {marks_at(rung), below < earliest ? scheduler.reduction : later_reduction};
    rung = below;
  }
  return last;
}

// Asynchronous successive halving (Li et al., 2020).
bool passes(const Rung& rung, std::size_t trial, Outcomes trials) {
  const auto [rivals, better] = placing_of(trial, trials, rung.marks, false);
  return static_cast<double>(better) <
         std::max(1.0, std::floor(static_cast<double>(rivals + 1) / rung.one_in));
}

bool is_behind(const Scheduler& scheduler, std::size_t trial, Outcomes trials) {
  const Trace& trace = trials[trial]->trace;
  const std::size_t length = full_length(trials, scheduler.reports).value_or(0);
  // At its last report, there would be nothing left to save.
  if (trace.reports() == length) return false;
  if (scheduler.kind == Scheduler::Kind::median) {
    if (static_cast<double>(trace.reports()) < earliest_share * static_cast<double>(length))
      return false;
    const auto [rivals, better] = placing_of(trial, trials, trace.marks().size(), true);
    return rivals >= fewest_for_median && 2 * better > rivals;
  }
  const auto rung = last_rung(scheduler, trace, length);
  return rung && rung->marks == trace.marks().size() && !passes(*rung, trial, trials);
}

// The paused trial that has come furthest among those that would now pass their rung.
std::optional<std::size_t> promoted_by_asha(const Scheduler& scheduler, Outcomes trials) {
  const std::size_t length = full_length(trials, scheduler.reports).value_or(0);
  std::map<std::size_t, std::pair<Rung, std::size_t>, std::greater<>> leaders;
  for (const std::size_t trial : standings(trials)) {
    const Outcome& outcome = *trials[trial];
    if (outcome.kind != Outcome::Kind::paused || outcome.is_elsewhere) continue;
    if (const auto rung = last_rung(scheduler, outcome.trace, length))
      leaders.try_emplace(rung->marks, *rung, trial);
  }
  for (const auto& [marks, leader] : leaders) {
    if (passes(leader.first, leader.second, trials)) return leader.second;
  }
  return std::nullopt;
}

// A trial that runs is paid for to its end, and a new one needs the same.
bool affords_another(const Scheduler& scheduler, Outcomes trials) {
  const Budget& budget = scheduler.budget;
  if (!budget.is_set()) return true;
  const Spending spending = spending_of(trials, scheduler.reports);
  const auto length = static_cast<double>(full_length(trials, scheduler.reports).value_or(0));
  std::vector<double> costs;
  for (const Outcome* trial : trials) {
    if (trial->kind == Outcome::Kind::complete) costs.push_back(trial->cost.seconds);
  }
  std::ranges::sort(costs);
  const bool is_timed = budget.seconds > 0;
  // The sampler leans to cheap trials.
  const double usual_seconds = costs.empty() ? 0 : costs[costs.size() / 4];
  const double full = is_timed ? usual_seconds : 1;
  double owed = is_timed ? spending.seconds : spending.trainings.value_or(0);
  for (const Outcome* trial : trials) {
    if (trial->kind != Outcome::Kind::running) continue;
    const double done = length > 0 ? static_cast<double>(trial->trace.reports()) / length : 0;
    owed += std::max(full - (is_timed ? trial->cost.seconds : done), 0.0);
  }
  return owed + full <= (is_timed ? budget.seconds : budget.trainings) + 1e-9;
}

// Until one trial has reached its end, all run to theirs, which a small budget cannot afford.
std::size_t most_before_length_is_known(const Budget& budget) {
  return budget.trainings > 0 ? std::max<std::size_t>(std::lround(budget.trainings / 10), 1)
                              : SIZE_MAX;
}

}  // namespace

Decision Scheduler::decide(std::size_t trial, Outcomes trials) const {
  if (kind == Kind::none || !trials[trial]->trace.is_at_mark()) return Decision::proceed;
  const auto length = full_length(trials, reports);
  bool goes_on = true;
  if (kind != Kind::automatic) {
    goes_on = !is_behind(*this, trial, trials);
  } else if (length) {
    goes_on = HalvingPlan(*this, trials, *length).lets_go_on(trial);
  } else if (budget.seconds > 0 && spending_of(trials, 0).seconds > budget.seconds / 8) {
    // One is enough to learn the length from.
    const auto order = standings(trials);
    goes_on = trial == *std::ranges::find(order, Outcome::Kind::running,
                                          [&](std::size_t each) { return trials[each]->kind; });
  }
  if (goes_on) return Decision::proceed;
  return kind != Kind::median && can_resume ? Decision::pause : Decision::stop;
}

NextStep Scheduler::next(Outcomes trials, bool has_room) const {
  using enum NextStep::Kind;
  const auto length = full_length(trials, reports);
  const auto running =
      static_cast<std::size_t>(std::ranges::count(trials, Outcome::Kind::running, &Outcome::kind));
  const NextStep rest{running > 0 ? wait : finish};
  if (kind == Kind::automatic && length && !HalvingPlan(*this, trials, *length).is_flat())
    return HalvingPlan(*this, trials, *length).next(has_room);
  if (kind == Kind::automatic && !length && running > 0) {
    const bool is_late = budget.seconds > 0 && spending_of(trials, 0).seconds > budget.seconds / 8;
    if (is_late || running >= most_before_length_is_known(budget)) return rest;
  }
  if (!affords_another(*this, trials)) return rest;
  if (const auto trial =
          kind == Kind::asha && can_resume ? promoted_by_asha(*this, trials) : std::nullopt)
    return {resume, *trial};
  return has_room ? NextStep{start} : rest;
}

Scheduler::Kind parse_scheduler(std::string_view name) {
  if (name == "auto") return Scheduler::Kind::automatic;
  if (name == "asha") return Scheduler::Kind::asha;
  if (name == "median") return Scheduler::Kind::median;
  if (name == "none") return Scheduler::Kind::none;
  throw UsageError("--prune must be auto, asha, median or none (got \"{}\"){}", name,
                   suggestion(name, "auto asha median none"));
}

}  // namespace inspan

#include "tuning/search/scheduler.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "base/text.h"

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

Placing placing_of(const Trace& trace, std::span<const Outcome* const> others, bool only_complete) {
  const std::size_t mark = trace.marks().size() - 1;
  Placing placing;
  for (const Outcome* other : others) {
    const auto marks = other->trace.marks();
    if (marks.size() <= mark || (only_complete && other->kind != Outcome::Kind::complete)) continue;
    ++placing.rivals;
    if (marks[mark] < trace.marks().back()) ++placing.better;
  }
  return placing;
}

// One trial in so many passes the rung that `trace` is at. Absent if it is at none.
std::optional<double> reduction_at(const Scheduler& scheduler, const Trace& trace,
                                   std::size_t full_length) {
  const auto is_at = [&](double reports) {
    return Trace::marks_for(std::lround(reports)) == trace.marks().size();
  };
  if (scheduler.first_rung > 0) {
    auto rung = static_cast<double>(scheduler.first_rung);
    while (rung < static_cast<double>(trace.reports() + 1)) {
      if (is_at(rung)) return scheduler.reduction;
      rung *= scheduler.reduction;
    }
    return std::nullopt;
  }
  const auto full = static_cast<double>(full_length);
  const double earliest = std::max(earliest_share * full, 0.5);
  double rung = full / scheduler.reduction;
  while (rung >= earliest) {
    const double below = rung / scheduler.reduction;
    if (is_at(rung)) return below < earliest ? scheduler.reduction : later_reduction;
    rung = below;
  }
  return std::nullopt;
}

bool is_behind(const Scheduler& scheduler, const Trace& trace,
               std::span<const Outcome* const> others) {
  if (scheduler.kind == Scheduler::Kind::none || !trace.is_at_mark()) return false;
  std::size_t full_length = 0;
  for (const Outcome* other : others) {
    if (other->kind == Outcome::Kind::complete)
      full_length = std::max(full_length, other->trace.reports());
  }
  // At its last report, there would be nothing left to save.
  if (trace.reports() == full_length) return false;

  if (scheduler.kind == Scheduler::Kind::median) {
    if (static_cast<double>(trace.reports()) < earliest_share * static_cast<double>(full_length))
      return false;
    const auto [rivals, better] = placing_of(trace, others, true);
    return rivals >= fewest_for_median && 2 * better > rivals;
  }
  // Asynchronous successive halving (Li et al., 2020).
  const auto one_in = reduction_at(scheduler, trace, full_length);
  if (!one_in) return false;
  const auto [rivals, better] = placing_of(trace, others, false);
  return static_cast<double>(better) >=
         std::max(1.0, std::floor(static_cast<double>(rivals + 1) / *one_in));
}

}  // namespace

Decision Scheduler::decide(const Trace& trace, std::span<const Outcome* const> others) const {
  if (!is_behind(*this, trace, others)) return Decision::proceed;
  return kind == Kind::asha && can_resume ? Decision::pause : Decision::stop;
}

Scheduler::Kind parse_scheduler(std::string_view name) {
  if (name == "asha") return Scheduler::Kind::asha;
  if (name == "median") return Scheduler::Kind::median;
  if (name == "none") return Scheduler::Kind::none;
  throw UsageError("--prune must be asha, median or none (got \"{}\"){}", name,
                   suggestion(name, "asha median none"));
}

}  // namespace inspan

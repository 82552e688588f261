#include "tuning/search/budget.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"

namespace inspan {

Budget parse_budget(std::string_view text) {
  const auto count = parse_real(trim(text));
  if (count && *count >= 1 && *count <= 1e9) return {.trainings = *count};
  const auto time = count ? std::nullopt : parse_duration(trim(text));
  if (time && *time > 0s) return {.seconds = Seconds(*time).count()};
  throw UsageError(
      "--budget takes a number of full trainings from 1, such as 10, or device time, such as 12h "
      "(got \"{}\")",
      text);
}

std::optional<std::size_t> full_length(Outcomes trials, std::size_t given) {
  std::optional<std::size_t> longest;
  std::size_t complete = 0;
  for (const Outcome* trial : trials) {
    if (trial->kind != Outcome::Kind::complete) continue;
    longest = std::max(longest.value_or(1), trial->trace.reports());
    ++complete;
  }
  if (given == 0) return longest;
  // One trial may have stopped early by itself.
  const bool is_wrong =
      longest && (2 * *longest > 3 * given || (complete > 1 && 3 * *longest < 2 * given));
  return is_wrong ? longest : given;
}

Spending spending_of(Outcomes trials, std::size_t given_length) {
  const auto length = full_length(trials, given_length);
  Spending spending;
  for (const Outcome* trial : trials) {
    if (trial->kind == Outcome::Kind::ignored) continue;
    std::size_t reports = trial->cost.reports;
    // Otherwise a search would never end whose trials give nothing, or only their result.
    if (reports == 0 && trial->kind == Outcome::Kind::complete) reports = length.value_or(1);
    if (reports == 0 && trial->kind != Outcome::Kind::running)
      reports = std::max<std::size_t>(length.value_or(1) / 12, 1);
    spending.reports += reports;
    spending.seconds += trial->cost.seconds;
  }
  if (length)
    spending.trainings = static_cast<double>(spending.reports) / static_cast<double>(*length);
  return spending;
}

std::string describe_spending(const Spending& spending, const Budget& budget) {
  if (budget.seconds > 0) {
    return fmt::format("{} of {} of device time", format_duration(Seconds(spending.seconds)),
                       format_duration(Seconds(budget.seconds)));
  }
  return fmt::format("{:.1f} of {} full training{}", spending.trainings.value_or(0),
                     brief_number(budget.trainings), budget.trainings == 1 ? "" : "s");
}

double part_spent(const Spending& spending, const Budget& budget) {
  if (budget.seconds > 0) return spending.seconds / budget.seconds;
  return budget.trainings > 0 ? spending.trainings.value_or(0) / budget.trainings : 0;
}

}  // namespace inspan

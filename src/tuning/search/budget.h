#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tuning/search/outcome.h"

namespace inspan {

// What a search may spend over all its runs. At most one of the two is set.
struct Budget {
  double trainings = 0;  // so many times the reports of a full training
  double seconds = 0;    // of device time

  bool is_set() const { return trainings > 0 || seconds > 0; }
};

// What `--budget` takes: "10" or "12h". Throws a UsageError for anything else.
Budget parse_budget(std::string_view text);

// The reports of a full training: `given`, unless that is 0 or the complete trials belie it, and
// else those of the longest complete trial. Absent while there is none.
std::optional<std::size_t> full_length(Outcomes trials, std::size_t given);

struct Spending {
  std::size_t reports = 0;
  std::optional<double> trainings;  // absent while the length of one is not known
  double seconds = 0;
};
// Trials that are left out of the total cost nothing.
Spending spending_of(Outcomes trials, std::size_t given_length);

// "7.5 of 10 full trainings", or "3h10m of 12h00m of device time".
std::string describe_spending(const Spending& spending, const Budget& budget);
// From 0. It may pass 1, since a trial is not cut off for the budget's sake.
double part_spent(const Spending& spending, const Budget& budget);

}  // namespace inspan

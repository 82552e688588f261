#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tuning/study/catalog.h"

// What `inspan study repeat` has found. The runs are the trials of a study of their own.
namespace inspan {

struct Estimate {
  std::size_t count = 0;
  double mean = NAN;
  double deviation = NAN;  // of one value
  double margin = NAN;     // half of the mean's 95% interval, by Student's t
};
Estimate estimate_of(std::span<const double> values);

struct Repeated {
  const Trial* trial = nullptr;  // of the search
  std::vector<double> values;    // for each time, or NaN where that run has no result
  Estimate estimate;
  // The leader's lead, over the times that both have. Its count is 0 for the leader itself.
  Estimate lead;

  bool is_clearly_behind() const { return lead.mean > lead.margin; }
};

// For one objective.
struct Repeats {
  Objective objective;
  std::string varied;            // "seed=int(1,5)", or empty
  std::vector<Repeated> trials;  // the best mean first
  std::size_t infeasible_runs = 0;

  // In plain words, a sentence a line.
  std::string verdict(const Trial* winner_of_search) const;
};

// One for each objective. With `only`, of just those trials of the search.
std::vector<Repeats> summarise_repeats(const StudyResults& search, const StudyResults& runs,
                                       std::span<const std::int64_t> only = {});

// The studies that repeat this one's trials, newest first. Needs a transaction.
std::vector<StoredStudy> repeats_of(Database& database, const StoredStudy& study);

}  // namespace inspan

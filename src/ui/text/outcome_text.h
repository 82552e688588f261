#pragma once

#include <string>
#include <vector>

#include "tuning/search/budget.h"
#include "tuning/study/caveats.h"
#include "ui/text/trial_format.h"

// What a study has come to, the same at the end of a search and later.
namespace inspan {

struct StudyOutcome {
  const StudyResults& results;
  const Trial* best = nullptr;
  std::string reproduce;  // the command that runs `best` again, if one is known
  std::vector<Caveat> caveats;
  std::optional<std::pair<Budget, Spending>> budget;  // if its last search had one
};

// It reads the code as it is now.
StudyOutcome outcome_of(const StudyResults& results);

// For a study that has none.
std::string why_no_best(const StudyResults& results);

// The best trial or the Pareto set, and then what speaks against it. Empty without one.
Facts best_facts(const StudyOutcome& outcome);
Facts caveat_facts(const StudyOutcome& outcome);
// What both `inspan tune --json` and `inspan study show --json` print, with `trials` as its trials.
Json outcome_json(const StudyOutcome& outcome, const std::vector<const Trial*>& trials);
Json best_json(const StudyOutcome& outcome);
std::vector<const Trial*> all_trials(const StudyResults& results);

// The failed trials, counted by cause and by device. Empty if there are none. `noun` is "GPU" or
// the like.
std::string failure_summary(const StudyResults& results, std::string_view noun);

}  // namespace inspan

#pragma once

#include <span>
#include <string>

#include "tuning/study/catalog.h"

// Stored studies as tables, JSON and CSV. Nothing here prints.
namespace inspan {

using ListedStudy = std::pair<StoredStudy, StudyOverview>;

std::string study_list(std::span<const ListedStudy> studies);
Json study_list_json(std::span<const ListedStudy> studies);

// "minimize loss, latency<=5".
std::string goal_text(const StoredStudy& study);
// "20 trials: 12 complete, 7 pruned, 1 failed".
std::string state_counts(const StudyResults& results);

// The `most` best trials, and then the others that fit.
std::vector<const Trial*> top_trials(const StudyResults& results, std::size_t most);
std::string study_table(const StudyResults& results, std::size_t most);
Json study_json(const StudyResults& results, bool with_curves);

// No text in it can be taken for a formula.
std::string study_csv(const StudyResults& results);

}  // namespace inspan

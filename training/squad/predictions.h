#pragma once

#include <optional>

#include "base/error.h"
#include "base/json.h"
#include "squad/spans.h"

namespace inspan {

// Writes predictions.json and the files beside it, and returns the scores, which are null for a set
// without labels. A question gets no answer where its null odds are above the threshold.
Json write_predictions(const Path& folder, const QuestionSet& set,
                       std::span<const Verdict> verdicts, std::optional<double> null_threshold);

// The names of those files.
std::vector<std::string> prediction_files();

// From {"id": "answer", ...}, or from records with "id" and "prediction_text".
Json score_predictions(const Path& file, const QuestionSet& set, const Notify& warn);

}  // namespace inspan

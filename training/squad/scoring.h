#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/json.h"
#include "squad/questions.h"

// The scores of SQuAD 2.0's official script, under its keys. Each span has one entry a question.
namespace inspan {

// An empty answer says "no answer", and an absent one is wrong.
Json score_answers(const QuestionSet& set, std::span<const std::optional<std::string>> answers);

// The best scores that a null threshold could give, and those thresholds.
Json score_thresholds(const QuestionSet& set, std::span<const std::string> best_spans,
                      std::span<const double> null_odds);

}  // namespace inspan

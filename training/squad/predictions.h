#pragma once

#include <optional>

#include "base/error.h"
#include "base/json.h"
#include "squad/spans.h"

namespace inspan {

// A model's answers to a set of questions, which has to outlive them.
class Answers {
 public:
  // A question gets no answer where its null odds are above the threshold.
  Answers(const QuestionSet& set, std::vector<Verdict> verdicts,
          std::optional<double> null_threshold);

  // Null for a set without labels.
  const Json& scores() const { return scores_; }
  // Writes predictions.json and the files beside it.
  void write(const Path& folder) const;

 private:
  const QuestionSet* set_;
  std::vector<Verdict> verdicts_;
  bool has_null_;
  std::vector<double> null_odds_;
  std::vector<std::optional<std::string>> answers_;
  Json scores_;
};

// The names of those files.
std::vector<std::string> prediction_files();

// From {"id": "answer", ...}, or from records with "id" and "prediction_text".
Json score_predictions(const Path& file, const QuestionSet& set, const Notify& warn);

}  // namespace inspan

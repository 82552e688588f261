#pragma once

#include <span>
#include <vector>

#include "squad/windows.h"

namespace inspan {

struct SpanOptions {
  std::int64_t n_best = 20;
  std::int64_t longest = 30;  // in tokens
};

// An answer that the model weighs. An empty place stands for "no answer".
struct Candidate {
  std::uint32_t question = 0;
  Span place;
  float start_logit = 0;
  float end_logit = 0;

  double score() const { return static_cast<double>(start_logit) + end_logit; }
  bool is_null() const { return place.begin == place.end; }
};

// Adds a window's "no answer" and its best spans. The logits are finite, and one for each token.
void add_candidates(const Window& window, std::span<const float> starts,
                    std::span<const float> ends, const SpanOptions& options,
                    std::vector<Candidate>& candidates);

// What all windows of a question come to.
struct Verdict {
  std::vector<Candidate> spans;  // the best first, and each text once
  // The lowest no-answer score among the windows, since the others may just not hold the answer.
  Candidate null;

  // How much better "no answer" scores than the best span.
  double null_odds() const;
};

// One for each question, in whatever order the candidates come.
std::vector<Verdict> judge(const QuestionSet& set, std::vector<Candidate> candidates,
                           const SpanOptions& options);

}  // namespace inspan

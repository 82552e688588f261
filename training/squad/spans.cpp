#include "squad/spans.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include "text/unicode.h"

namespace inspan {
namespace {

bool is_better(const Candidate& a, const Candidate& b) {
  return std::tuple(-a.score(), a.place.begin, a.place.end) <
         std::tuple(-b.score(), b.place.begin, b.place.end);
}

// An uncased model's tokens end before a last accent, or an emoji's variation selector.
void take_in_accents(Span& place, std::string_view context) {
  for (std::size_t at = place.end; at < context.size() && is_accent(take_character(context, at));)
    place.end = static_cast<std::uint32_t>(at);
}

}  // namespace

void add_candidates(const Window& window, std::span<const float> starts,
                    std::span<const float> ends, const SpanOptions& options,
                    std::vector<Candidate>& candidates) {
  const std::int64_t at = window.context_at();
  const std::int64_t count = std::ssize(window.context);
  std::vector<Candidate> best;  // a heap with the worst on top
  for (std::int64_t first = 0; first < count; ++first) {
    for (std::int64_t last = first; last < std::min(count, first + options.longest); ++last) {
      const Candidate span{window.question,
                           {window.context[first].origin.begin, window.context[last].origin.end},
                           starts[at + first],
                           ends[at + last]};
      if (std::ssize(best) == options.n_best) {
        if (!is_better(span, best.front())) continue;
        std::ranges::pop_heap(best, is_better);
        best.pop_back();
      }
      best.push_back(span);
      std::ranges::push_heap(best, is_better);
    }
  }
  candidates.insert(candidates.end(), best.begin(), best.end());
  candidates.push_back({window.question, {}, starts[0], ends[0]});
}

double Verdict::null_odds() const {
  return spans.empty() ? std::numeric_limits<float>::max() : null.score() - spans.front().score();
}

std::vector<Verdict> judge(const QuestionSet& set, std::vector<Candidate> candidates,
                           const SpanOptions& options) {
  std::ranges::sort(candidates, is_better);
  std::vector<Verdict> verdicts(set.questions.size());
  for (Candidate candidate : candidates) {
    Verdict& verdict = verdicts.at(candidate.question);
    if (candidate.is_null()) verdict.null = candidate;
    if (candidate.is_null() || std::ssize(verdict.spans) == options.n_best) continue;
    const std::string& context = set.context_of(set.questions[candidate.question]);
    take_in_accents(candidate.place, context);
    const auto reads_alike = [&](const Candidate& other) {
      return other.place.in(context) == candidate.place.in(context);
    };
    if (std::ranges::none_of(verdict.spans, reads_alike)) verdict.spans.push_back(candidate);
  }
  return verdicts;
}

}  // namespace inspan

#include "squad/scoring.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "text/unicode.h"

namespace inspan {
namespace {

using Words = std::vector<std::u32string>;

// As Python's str.lower().
std::u32string in_lowercase(std::string_view text) {
  const auto has_case = [](char32_t c) {
    return lowercase_of(c) != std::u32string{c} || (c >= U'\u03AC' && c <= U'\u03CE');
  };
  std::u32string lowered;
  char32_t previous = ' ';
  for (std::size_t at = 0; at < text.size();) {
    const char32_t character = take_character(text, at);
    std::size_t ahead = at;
    const bool is_last_sigma = character == U'\u03A3' && has_case(previous) &&
                               (at == text.size() || !has_case(take_character(text, ahead)));
    lowered += is_last_sigma ? U"\u03C2" : lowercase_of(character);
    previous = character;
  }
  return lowered;
}

// As Python's str.split().
bool splits_words(char32_t c) {
  return (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= 0x1F) || c == 0x85 || is_separator(c);
}

// In lower case, without ASCII punctuation and articles.
Words compared_words(std::string_view answer) {
  std::u32string text = in_lowercase(answer);
  std::erase_if(text, is_ascii_punctuation);
  for (auto at = text.begin(); at != text.end();) {
    const auto end = std::find_if_not(at, text.end(), is_alphanumeric);
    const std::u32string_view run(at, end);
    if (run == U"a" || run == U"an" || run == U"the") std::fill(at, end, U' ');
    at = std::find_if(end, text.end(), is_alphanumeric);
  }
  Words words;
  for (auto at = text.begin(); at != text.end();) {
    const auto end = std::find_if(at, text.end(), splits_words);
    if (end != at) words.emplace_back(at, end);
    at = std::find_if_not(end, text.end(), splits_words);
  }
  return words;
}

double f1_of(Words given, Words right) {
  if (given.empty() || right.empty()) return given == right ? 1 : 0;
  std::ranges::sort(given);
  std::ranges::sort(right);
  Words shared;
  std::ranges::set_intersection(given, right, std::back_inserter(shared));
  return 2 * static_cast<double>(shared.size()) / static_cast<double>(given.size() + right.size());
}

struct Marks {
  double exact = 0;
  double f1 = 0;
};

// Against whichever right answer suits it best.
Marks mark(const Question& question, std::string_view answer) {
  std::vector<Words> rights;
  for (const auto& right : question.answers) {
    if (auto words = compared_words(right); !words.empty()) rights.push_back(std::move(words));
  }
  if (rights.empty()) rights.emplace_back();
  const Words given = compared_words(answer);
  Marks marks;
  for (const auto& right : rights) {
    if (given == right) marks.exact = 1;
    marks.f1 = std::max(marks.f1, f1_of(given, right));
  }
  return marks;
}

struct Tally {
  Marks sum;
  std::int64_t total = 0;

  void add(const Marks& marks) {
    sum = {sum.exact + marks.exact, sum.f1 + marks.f1};
    ++total;
  }

  void write(const std::string& prefix, Json& scores) const {
    if (total == 0) return;
    scores[prefix + "exact"] = 100 * sum.exact / static_cast<double>(total);
    scores[prefix + "f1"] = 100 * sum.f1 / static_cast<double>(total);
    scores[prefix + "total"] = total;
  }
};

}  // namespace

Json score_answers(const QuestionSet& set, std::span<const std::optional<std::string>> answers) {
  Tally all;
  Tally answerable;
  Tally unanswerable;
  for (std::size_t i = 0; i < set.questions.size(); ++i) {
    const Question& question = set.questions[i];
    const auto& answer = answers[i];
    const Marks marks = answer ? mark(question, *answer) : Marks();
    all.add(marks);
    (question.answers.empty() ? unanswerable : answerable).add(marks);
  }
  Json scores;
  all.write("", scores);
  answerable.write("HasAns_", scores);
  unanswerable.write("NoAns_", scores);
  return scores;
}

Json score_thresholds(const QuestionSet& set, std::span<const std::string> best_spans,
                      std::span<const double> null_odds) {
  std::vector<std::size_t> order(set.questions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return null_odds[i]; });
  Json scores;
  for (const auto& [name, kind] : {std::pair("exact", &Marks::exact), {"f1", &Marks::f1}}) {
    // From a threshold that answers nothing, each higher one answers one more question.
    double sum = 0;
    for (const auto& question : set.questions) sum += mark(question, "").*kind;
    double best = sum;
    double threshold = std::min(0.0, null_odds[order.front()] - 1);
    for (std::size_t at = 0; at < order.size(); ++at) {
      const std::size_t i = order[at];
      sum += mark(set.questions[i], best_spans[i]).*kind - mark(set.questions[i], "").*kind;
      const double next = at + 1 < order.size() ? null_odds[order[at + 1]] : null_odds[i] + 2;
      if (sum <= best || next == null_odds[i]) continue;
      best = sum;
      // Clear of both neighbours, since logits differ in their last digits between devices.
      threshold = std::min(std::midpoint(null_odds[i], next), null_odds[i] + 1);
    }
    scores[std::string("best_") + name] = 100 * best / static_cast<double>(order.size());
    scores[std::string("best_") + name + "_thresh"] = threshold;
  }
  return scores;
}

}  // namespace inspan

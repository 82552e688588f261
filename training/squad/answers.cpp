#include "squad/answers.h"

#include <algorithm>
#include <cmath>

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "text/unicode.h"

namespace inspan {
namespace {

struct GivenAnswer {
  std::string text;
  std::int64_t start = 0;  // in characters
  bool has_start = true;
};

GivenAnswer given_answer(const LargeJson& text, const LargeJson& start) {
  if (!text.is_string()) throw Error("has an answer with no \"text\" in quotes");
  GivenAnswer answer{.text = text.get<std::string>()};
  double number = start.is_number() ? start.get<double>() : NAN;
  if (start.is_string()) number = parse_real(start.get<std::string>()).value_or(NAN);
  if (std::isnan(number) && trim(answer.text).empty()) return answer;
  if (start.is_null()) return {.text = answer.text, .has_start = false};
  if (number != std::floor(number))
    throw Error("has an answer with no \"answer_start\" that is a whole number");
  answer.start = static_cast<std::int64_t>(std::clamp(number, -1e18, 1e18));
  return answer;
}

// The official files have a list of objects, and Hugging Face's an object of lists.
std::vector<GivenAnswer> given_answers(const LargeJson& answers) {
  std::vector<GivenAnswer> given;
  const LargeJson& texts = field_of(answers, "text");
  const LargeJson& starts = field_of(answers, "answer_start");
  if (answers.is_array()) {
    for (const auto& one : answers)
      given.push_back(given_answer(one.is_string() ? one : field_of(one, "text"),
                                   field_of(one, "answer_start")));
  } else if (texts.is_array()) {
    const bool has_starts = !starts.is_null() && starts != LargeJson::array();
    if (has_starts && (!starts.is_array() || starts.size() != texts.size()))
      throw Error(R"(does not have one "answer_start" for each "text")");
    for (std::size_t i = 0; i < texts.size(); ++i)
      given.push_back(given_answer(texts[i], has_starts ? starts[i] : LargeJson()));
  } else if (answers.is_object()) {
    given.push_back(given_answer(texts, starts));
  } else if (!answers.is_null()) {
    throw Error("has \"answers\" that are not a list");
  }
  return given;
}

std::optional<std::size_t> nearest_place(std::string_view context, std::string_view text,
                                         std::size_t to) {
  const std::size_t before = context.rfind(text, to);
  const std::size_t after = context.find(text, to);
  if (after == std::string_view::npos)
    return before == after ? std::nullopt : std::optional(before);
  return before != std::string_view::npos && to - before <= after - to ? before : after;
}

std::string describe_fault(const GivenAnswer& answer, std::string_view context,
                           std::optional<std::size_t> found) {
  const std::string text = shorten(printable(answer.text), 40);
  if (!found) return fmt::format("its context does not have \"{}\"", text);
  const auto before = context.substr(0, *found);
  const auto characters = static_cast<std::int64_t>(count_characters(before));
  const auto beyond_16_bits =
      std::ranges::count_if(before, [](unsigned char byte) { return byte >= 0xF0; });
  return fmt::format("\"{}\" is at character {}, not {}{}", text, characters, answer.start,
                     answer.start == std::ssize(before)            ? ", which counts bytes"
                     : answer.start == characters + beyond_16_bits ? ", which counts UTF-16 units"
                                                                   : "");
}

void add_answer(GivenAnswer answer, std::string_view context, Question& question) {
  const auto at = byte_of_character(context, std::max<std::int64_t>(answer.start, 0));
  auto found = at;
  if (answer.start < 0 || !at || !context.substr(*at).starts_with(answer.text)) {
    found = nearest_place(context, answer.text, at.value_or(context.size()));
    if (question.fault.empty()) question.fault = describe_fault(answer, context, found);
  }
  if (found && !question.place) {
    question.place = {static_cast<std::uint32_t>(*found),
                      static_cast<std::uint32_t>(*found + answer.text.size())};
  }
  question.answers.push_back(std::move(answer.text));
}

}  // namespace

bool read_answers(const LargeJson& record, std::string_view context, Offsets offsets,
                  Question& question) {
  const LargeJson& answers = field_of(record, "answers");
  const LargeJson& is_impossible = field_of(record, "is_impossible");
  for (auto& answer : given_answers(answers)) {
    if (!answer.has_start) {
      if (offsets == Offsets::needed)
        throw Error("has an answer with no \"answer_start\", which training needs");
      question.answers.push_back(std::move(answer.text));
    } else if (!trim(answer.text).empty()) {
      add_answer(std::move(answer), context, question);
    } else if (answer.start > 0 && is_impossible != true) {
      // Some tools give an unanswerable question one empty answer, at 0 or -1.
      question.fault = fmt::format("its answer at {} is empty", answer.start);
    }
  }
  if (!question.answers.empty()) {
    if (is_impossible == true) throw Error("has an answer, and yet \"is_impossible\" is true");
    return true;
  }
  return is_impossible.is_boolean() ? is_impossible.get<bool>() : !answers.is_null();
}

void settle_faults(QuestionSet& set, BadOffsets policy, const Notify& warn) {
  if (policy == BadOffsets::warn && set.is_labelled && !set.has_answerable()) {
    warn(
        fmt::format("{}: every question counts as unanswerable; if they are only not labelled, "
                    "drop \"answers\"",
                    set.file.string()));
  }
  constexpr std::size_t most_shown = 10;
  std::string report;
  std::size_t faults = 0;
  for (const auto& question : set.questions) {
    if (!question.fault.empty() && ++faults <= most_shown)
      report += fmt::format("\nquestion {}: {}", question.id, question.fault);
  }
  if (faults == 0) return;
  if (faults > most_shown) report += fmt::format("\nand {} more", faults - most_shown);
  report = fmt::format("{}: in {}, an answer does not match its \"answer_start\"{}",
                       set.file.string(), count_of(faults, "question"), report);
  if (policy == BadOffsets::stop)
    throw UsageError("{}\ncorrect the file, or pass --bad-offsets repair or skip", report);
  if (policy == BadOffsets::warn) return warn(report + "\nscores go by the answers' text alone");
  const std::size_t skipped = std::erase_if(set.questions, [&](const Question& question) {
    return !question.fault.empty() && (policy == BadOffsets::skip || !question.place);
  });
  if (set.questions.empty()) throw UsageError("{}\nso no question is left to train on", report);
  warn(fmt::format("{}\n{} repaired, {} skipped", report, faults - skipped, skipped));
}

}  // namespace inspan

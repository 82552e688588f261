#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/files.h"
#include "text/words.h"

namespace inspan {

struct Question {
  std::string id;
  std::string text;
  std::uint32_t context = 0;
  std::vector<std::string> answers;  // none if it is unanswerable
  // Where the first of them is. With a fault, the nearest place that has its text, if any.
  std::optional<Span> place;
  std::string fault;  // says how an answer does not match its offset
};

// What a SQuAD file holds.
struct QuestionSet {
  Path file;
  std::vector<std::string> contexts;
  std::vector<Question> questions;
  // All questions are, or none.
  bool is_labelled = true;
  // Where it is not labelled, whether it says that it is SQuAD 2.0.
  bool has_unanswerable = false;

  const std::string& context_of(const Question& question) const {
    return contexts[question.context];
  }
  bool has_answerable() const;
  // Throws unless it is labelled. `purpose` is such as "scoring".
  void require_labels(std::string_view purpose) const;
  // Of the content, whatever the file's form.
  std::string fingerprint() const;
};

// Scores go by the text of the answers, so only training needs their "answer_start".
enum class Offsets : std::uint8_t { needed, optional };

// From the official form, or from a list or JSON Lines of questions that each have their context.
QuestionSet read_questions(const Path& file, Offsets offsets = Offsets::needed);

}  // namespace inspan

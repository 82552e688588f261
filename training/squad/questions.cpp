#include "squad/questions.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "squad/answers.h"
#include "squad/json_file.h"

namespace inspan {
namespace {

const std::string& text_in(const LargeJson& record, const char* key) {
  const LargeJson& value = field_of(record, key);
  if (value.is_null()) throw Error("has no \"{}\"", key);
  if (!value.is_string()) throw Error("has a \"{}\" that is not text", key);
  return value.get_ref<const std::string&>();
}

const LargeJson& list_in(const LargeJson& record, const char* key, const std::string& place) {
  const LargeJson& value = field_of(record, key);
  if (!value.is_array()) throw Error("{} has no list \"{}\"", place, key);
  return value;
}

// A record may have a column of that name.
bool is_whole_file(const LargeJson& value) {
  return value.contains("data") && !value.contains("context");
}

class QuestionReader {
 public:
  QuestionReader(QuestionSet& set, Offsets offsets) : set_(set), offsets_(offsets) {}

  void take_file(const LargeJson& whole) {
    const LargeJson& version = field_of(whole, "version");
    if (version == "v2.0" || version == "2.0") says_version_2_ = true;
    if (whole.is_array()) return take_list(whole, "");
    if (is_whole_file(whole)) return take_list(list_in(whole, "data", "it"), "data");
    if (!whole.contains("context") && !whole.contains("question") && !whole.contains("paragraphs"))
      throw Error(R"(it is no SQuAD file: it has no "data", and no "context" with a "question")");
    take_entry(whole, "line 1");
  }

  // An article, a paragraph, or a question with its context.
  void take_entry(const LargeJson& entry, const std::string& place) {
    if (entry.contains("qas")) return take_paragraph(entry, place);
    if (!entry.contains("paragraphs")) {
      if (entry.contains("title") && !entry.contains("id") && !entry.contains("question"))
        throw Error("{} has no list \"paragraphs\"", place);
      return take_question(entry, entry, place);
    }
    std::size_t index = 0;
    for (const auto& paragraph : list_in(entry, "paragraphs", place))
      take_paragraph(paragraph, fmt::format("{}.paragraphs[{}]", place, index++));
  }

  void finish() {
    if (set_.questions.empty()) throw UsageError("{} has no questions", set_.file.string());
    set_.is_labelled = unlabelled_.empty();
    if (set_.is_labelled) return;
    if (unlabelled_.size() < set_.questions.size()) {
      throw UsageError(
          "{}: question {} has no \"answers\", though others have; an unanswerable one needs "
          "\"answers\": [], and no \"is_impossible\": false",
          set_.file.string(), unlabelled_.front());
    }
    set_.has_unanswerable = says_version_2_;
  }

 private:
  void take_list(const LargeJson& list, std::string_view name) {
    std::size_t index = 0;
    for (const auto& entry : list) take_entry(entry, fmt::format("{}[{}]", name, index++));
  }

  void take_paragraph(const LargeJson& paragraph, const std::string& place) {
    std::size_t index = 0;
    for (const auto& question : list_in(paragraph, "qas", place))
      take_question(question, paragraph, fmt::format("{}.qas[{}]", place, index++));
  }

  void take_question(const LargeJson& record, const LargeJson& paragraph,
                     const std::string& place) {
    Question question{.id = id_in(record)};
    if (question.id.empty())
      throw Error("the question at {} has no \"id\" that is text or a whole number", place);
    if (const auto [first, is_new] = places_.emplace(question.id, place); !is_new)
      throw Error("the id {} is used twice: at {} and at {}", question.id, first->second, place);
    try {
      question.text = text_in(record, "question");
      const std::string& context = text_in(paragraph, "context");
      // Flat files repeat it for each of its questions.
      if (set_.contexts.empty() || set_.contexts.back() != context)
        set_.contexts.push_back(context);
      question.context = static_cast<std::uint32_t>(set_.contexts.size() - 1);
      if (!read_answers(record, context, offsets_, question)) unlabelled_.push_back(question.id);
    } catch (const Error& error) {
      throw Error("question {} {} (at {})", question.id, error.what(), place);
    }
    if (question.answers.empty()) set_.has_unanswerable = true;
    set_.questions.push_back(std::move(question));
  }

  QuestionSet& set_;
  Offsets offsets_;
  std::unordered_map<std::string, std::string> places_;  // by id
  std::vector<std::string> unlabelled_;
  bool says_version_2_ = false;
};

}  // namespace

bool QuestionSet::has_answerable() const {
  return std::ranges::any_of(questions, [](const Question& one) { return !one.answers.empty(); });
}

void QuestionSet::require_labels(std::string_view purpose) const {
  if (is_labelled) return;
  throw UsageError("{}: question {} has no \"answers\", nor has any other, and {} needs them",
                   file.string(), questions.front().id, purpose);
}

std::string QuestionSet::fingerprint() const {
  std::string hashes;
  for (const auto& context : contexts) hashes += stable_hash(context);
  for (const auto& question : questions) {
    const Span place = question.place.value_or(Span());
    hashes += stable_hash(
        fmt::format("{} {} {} {}", question.context, place.begin, place.end, question.text));
  }
  return stable_hash(hashes);
}

QuestionSet read_questions(const Path& file, Offsets offsets) {
  QuestionSet set{.file = file};
  QuestionReader reader(set, offsets);
  read_json_values(file, [&](const LargeJson& value, std::size_t line) {
    if (line == 0 || is_whole_file(value)) return reader.take_file(value);
    reader.take_entry(value, fmt::format("line {}", line));
  });
  reader.finish();
  return set;
}

}  // namespace inspan

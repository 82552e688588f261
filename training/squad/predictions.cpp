#include "squad/predictions.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "squad/json_file.h"
#include "squad/scoring.h"

namespace inspan {
namespace {

// One line a question, in the set's order.
void write_by_id(const Path& file, const QuestionSet& set,
                 const std::function<Json(std::size_t)>& value_at) {
  std::string text;
  for (std::size_t i = 0; i < set.questions.size(); ++i) {
    text += fmt::format("{}\n  {}: {}", i == 0 ? '{' : ',', dump_json(set.questions[i].id),
                        dump_json(value_at(i)));
  }
  replace_file(file, text + "\n}\n", Durability::on_disk);
}

Json n_best_of(const Verdict& verdict, std::string_view context, bool has_null) {
  std::vector<Candidate> listed = verdict.spans;
  if (has_null || listed.empty()) listed.push_back(verdict.null);
  std::ranges::stable_sort(listed, std::greater(), &Candidate::score);
  const auto odds = [&](const Candidate& one) { return std::exp(one.score() - listed[0].score()); };
  double total = 0;
  for (const auto& candidate : listed) total += odds(candidate);
  Json list = Json::array();
  for (const auto& candidate : listed) {
    list.push_back({{"text", candidate.place.in(context)},
                    {"probability", odds(candidate) / total},
                    {"start_logit", candidate.start_logit},
                    {"end_logit", candidate.end_logit}});
  }
  return list;
}

std::map<std::string, std::string> read_predictions(const Path& file) {
  std::map<std::string, std::string> answers;
  const auto add = [&](const std::string& id, const LargeJson& answer) {
    if (!answer.is_string())
      throw Error(R"(the prediction for {} is not text; it takes {{"id": "answer", ...}})", id);
    if (!answers.emplace(id, answer.get<std::string>()).second)
      throw Error("it has two predictions for {}", id);
  };
  const auto add_record = [&](const LargeJson& record) {
    if (id_in(record).empty() || !record.contains("prediction_text"))
      throw Error(R"(it takes {{"id": "answer", ...}}, or records of "id" and "prediction_text")");
    add(id_in(record), field_of(record, "prediction_text"));
  };
  read_json_values(file, [&](const LargeJson& value, std::size_t /*line*/) {
    if (value.is_array()) {
      std::ranges::for_each(value, add_record);
    } else if (!value.is_object() || value.contains("prediction_text")) {
      add_record(value);
    } else {
      for (const auto& [id, answer] : value.items()) add(id, answer);
    }
  });
  return answers;
}

}  // namespace

std::vector<std::string> prediction_files() {
  return {"predictions.json", "nbest_predictions.json", "null_odds.json", "metrics.json"};
}

Answers::Answers(const QuestionSet& set, std::vector<Verdict> verdicts,
                 std::optional<double> null_threshold)
    : set_(&set), verdicts_(std::move(verdicts)), has_null_(null_threshold.has_value()) {
  std::vector<std::string> best_spans;
  for (std::size_t i = 0; i < verdicts_.size(); ++i) {
    const auto& spans = verdicts_[i].spans;
    best_spans.emplace_back(
        spans.empty() ? "" : spans.front().place.in(set.context_of(set.questions[i])));
    null_odds_.push_back(verdicts_[i].null_odds());
    answers_.emplace_back(null_threshold && null_odds_[i] > *null_threshold ? "" : best_spans[i]);
  }
  if (!set.is_labelled) return;
  scores_ = score_answers(set, answers_);
  if (has_null_) scores_.update(score_thresholds(set, best_spans, null_odds_));
}

void Answers::write(const Path& folder) const {
  const QuestionSet& set = *set_;
  std::filesystem::create_directories(folder);
  // What is there speaks of other predictions.
  for (const auto& name : prediction_files()) {
    if (name != "predictions.json") std::filesystem::remove(folder / name);
  }
  write_by_id(folder / "predictions.json", set,
              [&](std::size_t i) { return or_null(answers_[i]); });
  write_by_id(folder / "nbest_predictions.json", set, [&](std::size_t i) {
    return n_best_of(verdicts_[i], set.context_of(set.questions[i]), has_null_);
  });
  if (has_null_)
    write_by_id(folder / "null_odds.json", set, [&](std::size_t i) { return Json(null_odds_[i]); });
  if (set.is_labelled)
    replace_file(folder / "metrics.json", dump_json(scores_, 2) + "\n", Durability::on_disk);
}

Json score_predictions(const Path& file, const QuestionSet& set, const Notify& warn) {
  auto given = read_predictions(file);
  std::vector<std::optional<std::string>> answers;
  std::vector<std::string> missing;
  for (const auto& question : set.questions) {
    auto found = given.extract(question.id);
    answers.push_back(found ? std::optional(std::move(found.mapped())) : std::nullopt);
    if (!found) missing.push_back(question.id);
  }
  if (!missing.empty()) {
    warn(fmt::format("{} has no prediction for {} of {}, such as {}; each counts as wrong",
                     file.string(), missing.size(), count_of(set.questions.size(), "question"),
                     missing.front()));
  }
  if (!given.empty()) {
    warn(fmt::format("{} has {} for ids that are not in {}, such as {}", file.string(),
                     count_of(given.size(), "prediction"), set.file.string(),
                     given.begin()->first));
  }
  return score_answers(set, answers);
}

}  // namespace inspan

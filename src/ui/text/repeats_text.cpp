#include "ui/text/repeats_text.h"

#include <cmath>

#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/search/distribution.h"
#include "ui/text/trial_format.h"

namespace inspan {
namespace {

std::string five_digits(double value) {
  return std::isnan(value) ? "" : fmt::format("{:.5g}", value);
}

Json number_or_null(double value) {
  return std::isnan(value) ? Json() : number_to_json(value);
}

double searched_value(const StudyResults& search, const Repeats& repeats, const Trial& trial) {
  if (!trial.is_complete()) return NAN;
  return metric_of(trial, search.study.objectives, repeats.objective.metric).value_or(NAN);
}

Json objective_json(const StudyResults& search, const Repeats& repeats) {
  Json trials = Json::array();
  bool is_clear = repeats.trials.size() > 1;
  bool has_noise = false;
  for (const Repeated& each : repeats.trials) {
    const auto& [count, mean, deviation, margin] = each.estimate;
    const bool is_leader = trials.empty();
    is_clear = is_clear && (is_leader || each.is_clearly_behind());
    has_noise = has_noise || deviation > 0;
    Json values = Json::array();
    for (const double value : each.values) values.push_back(number_or_null(value));
    trials.push_back(
        {{"number", each.trial->number},
         {"params", to_external(each.trial->settings)},
         {"search_value", number_or_null(searched_value(search, repeats, *each.trial))},
         {"values", std::move(values)},
         {"count", count},
         {"mean", number_or_null(mean)},
         {"deviation", number_or_null(deviation)},
         {"interval", {number_or_null(mean - margin), number_or_null(mean + margin)}},
         {"within_noise", is_leader ? Json() : Json(!each.is_clearly_behind())}});
  }
  return {
      {"metric", repeats.objective.metric},
      {"direction", to_string(repeats.objective.direction)},
      {"trials", std::move(trials)},
      {"clear_winner", is_clear && has_noise ? Json(repeats.trials.front().trial->number) : Json()},
      {"verdict", repeats_verdict(search, repeats)}};
}

}  // namespace

std::string repeats_verdict(const StudyResults& search, const Repeats& repeats) {
  // With several objectives, no trial has won.
  return repeats.verdict(search.study.objectives.size() == 1 ? search.best() : nullptr);
}

std::vector<Row> repeats_rows(const StudyResults& search, const Repeats& repeats) {
  std::vector<Row> rows{
      {"TRIAL", "IN SEARCH", "RUNS", "MEAN", "DEVIATION", "95% INTERVAL", "PARAMETERS"}};
  for (const Repeated& each : repeats.trials) {
    const auto& [count, mean, deviation, margin] = each.estimate;
    const std::string runs = count == each.values.size()
                                 ? std::to_string(count)
                                 : fmt::format("{} of {}", count, each.values.size());
    rows.push_back(
        {std::to_string(each.trial->number),
         five_digits(searched_value(search, repeats, *each.trial)), runs, five_digits(mean),
         std::isnan(deviation) ? "" : fmt::format("{:.3g}", deviation),
         std::isnan(margin) ? "" : five_digits(mean - margin) + " to " + five_digits(mean + margin),
         settings_text(*each.trial)});
  }
  return rows;
}

std::string repeats_text(const StudyResults& search, std::span<const Repeats> all) {
  std::vector<std::string> parts;
  for (const Repeats& repeats : all) {
    parts.push_back(
        printable(fmt::format("{} of study {}{}", repeats.objective.metric, search.study.name,
                              repeats.varied.empty() ? "" : ", over " + repeats.varied)) +
        "\n" + join(render_table(repeats_rows(search, repeats)), "\n") + "\n" +
        facts_text({{"verdict", repeats_verdict(search, repeats)}}));
  }
  return join(parts, "\n");
}

Json repeats_json(const StudyResults& search, const std::string& runs,
                  std::span<const Repeats> all) {
  Json json{{"study", search.study.name},
            {"runs_study", runs},
            {"varied", text_or_null(all.front().varied)}};
  json.update(objective_json(search, all.front()));
  json["other_objectives"] = Json::array();
  for (const Repeats& repeats : all.subspan(1))
    json["other_objectives"].push_back(objective_json(search, repeats));
  return json;
}

}  // namespace inspan

#include "ui/text/study_text.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/numbers.h"
#include "base/spreadsheet.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/search/distribution.h"
#include "ui/text/outcome_text.h"
#include "ui/text/table.h"
#include "ui/text/trial_format.h"

namespace inspan {
namespace {

using enum TrialState;
constexpr std::array all_states{complete, pruned, fail, running, waiting};

std::size_t count_in(const StudyOverview& overview, TrialState state) {
  const auto found = overview.counts.find(state);
  return found != overview.counts.end() ? found->second : 0;
}

}  // namespace

std::string study_list(std::span<const ListedStudy> studies) {
  std::vector<Row> rows{{"STUDY", "GOAL", "BEST", "COMPLETE", "PRUNED", "FAILED", "RUNNING",
                         "WAITING", "LAST TRIAL"}};
  for (const auto& [study, overview] : studies) {
    Row& row = rows.emplace_back(
        Row{study.name, goal_text(study), overview.best ? brief_number(*overview.best) : ""});
    for (const TrialState state : all_states)
      row.push_back(std::to_string(count_in(overview, state)));
    row.push_back(overview.last_start
                      ? replace_all(format_local(*overview.last_start).substr(0, 16), "T", " ")
                      : "");
  }
  return join(render_table(std::move(rows)), "\n") + "\n";
}

Json study_list_json(std::span<const ListedStudy> studies) {
  Json all = Json::array();
  for (const auto& [study, overview] : studies) {
    Json counts;
    for (const TrialState state : all_states) counts[to_string(state)] = count_in(overview, state);
    all.push_back(
        {{"study", study.name},
         {"direction", to_string(study.objective().direction)},
         {"metric", study.objective().metric},
         {"best_value", or_null(overview.best)},
         {"counts", counts},
         {"last_started", overview.last_start ? Json(format_utc(*overview.last_start)) : Json()}});
  }
  return {{"studies", all}};
}

std::string goal_text(const StoredStudy& study) {
  std::vector<std::string> goals;
  for (const auto& [metric, direction] : study.objectives)
    goals.push_back(fmt::format("{} {}", to_string(direction), metric));
  for (const auto& constraint : study.constraints()) goals.push_back(constraint);
  return join(goals, ", ");
}

std::string state_counts(const StudyResults& results) {
  std::vector<std::string> parts;
  for (const TrialState state : all_states) {
    const auto paused =
        state == pruned ? std::ranges::count_if(results.trials, &Trial::is_paused) : 0;
    if (const auto count = std::ranges::count(results.trials, state, &Trial::state) - paused)
      parts.push_back(fmt::format("{} {}", count, state_word(state)));
    if (paused > 0) parts.push_back(fmt::format("{} paused", paused));
  }
  return count_of(results.trials.size(), "trial") + (parts.empty() ? "" : ": " + join(parts, ", "));
}

std::vector<const Trial*> top_trials(const StudyResults& results, std::size_t most) {
  auto shown = results.ranking();
  const auto front = results.pareto_set();
  std::ranges::stable_partition(
      shown, [on_front = std::set(front.begin(), front.end())](const Trial* trial) {
        return on_front.contains(trial);
      });
  const bool ranks = results.study.objective().ranks_trials();
  for (const auto& trial : results.trials) {
    if (!ranks || !trial.can_be_best()) shown.push_back(&trial);
  }
  shown.resize(std::min(shown.size(), most));
  return shown;
}

std::string study_table(const StudyResults& results, std::size_t most) {
  const auto shown = top_trials(results, most);
  const auto& objectives = results.study.objectives;
  const auto names = results.parameter_names();
  std::vector<Row> rows{{"TRIAL", "STATE", "TIME"}};
  for (const auto& objective : objectives) rows.front().push_back(objective.metric);
  rows.front().insert(rows.front().end(), names.begin(), names.end());
  rows.front().emplace_back();
  const std::size_t front_size = objectives.size() > 1 ? results.pareto_set().size() : 0;
  for (const Trial* trial : shown) {
    Row row{std::to_string(trial->number),
            rows.size() <= front_size ? "pareto" : standing_word(*trial),
            trial->duration ? format_duration(*trial->duration) : ""};
    for (const double value : trial->values) row.push_back(brief_number(value));
    row.resize(3 + objectives.size());
    for (const auto& name : names) row.push_back(setting_cell(*trial, name));
    row.push_back(
        shorten(trial->failure.empty() ? metrics_text(trial->metrics()) : trial->failure, 100));
    rows.push_back(std::move(row));
  }
  return printable(fmt::format("study {}: {}; {}", results.study.name, goal_text(results.study),
                               state_counts(results))) +
         "\n" + join(render_table(std::move(rows)), "\n") + "\n";
}

Json study_json(const StudyResults& results, bool with_curves) {
  Json json = outcome_json(outcome_of(results), all_trials(results));
  if (!with_curves) return json;
  for (std::size_t i = 0; const auto& trial : results.trials) {
    Json& curve = json["trials"][i++]["curve"] = Json::array();
    for (const auto& [step, value] : trial.curve) curve.push_back({step, number_to_json(value)});
  }
  return json;
}

std::string study_csv(const StudyResults& results) {
  const auto parameters = results.parameter_names();
  std::set<std::string> attributes;
  for (const auto& trial : results.trials) {
    for (const auto& entry : trial.attributes.items()) attributes.insert(entry.key());
  }
  // Named as in Optuna's data frames, so that no two can clash.
  std::vector<Json> header{"number", "state", "value"};
  const std::size_t objectives = results.study.objectives.size();
  for (std::size_t i = 1; i < objectives; ++i) header.emplace_back(fmt::format("value_{}", i));
  for (const auto& name : parameters) header.emplace_back("params_" + name);
  for (const auto& name : attributes) header.emplace_back("user_attrs_" + name);
  const std::array facts{"started", "seconds", "host", "devices", "failure"};
  header.insert(header.end(), facts.begin(), facts.end());

  std::string text = csv_line(header);
  for (const auto& trial : results.trials) {
    Json json = trial_json(trial, {});
    json["devices"] = text_or_null(trial.devices);
    std::vector<Json> cells{json["number"], json["state"], json["value"]};
    for (std::size_t i = 1; i < objectives; ++i) cells.push_back(json["other_values"][i - 1]);
    for (const auto& name : parameters) cells.push_back(json["params"][name]);
    for (const auto& name : attributes) cells.push_back(json["user_attrs"][name]);
    for (const char* fact : facts) cells.push_back(json[fact]);
    text += csv_line(cells);
  }
  return text;
}

}  // namespace inspan

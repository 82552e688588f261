#include "ui/text/trial_format.h"

#include <cmath>

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "tuning/search/distribution.h"
#include "tuning/study/study.h"
#include "ui/text/table.h"

namespace inspan {

std::string state_word(TrialState state) {
  return state == TrialState::fail ? "failed" : lowercase(to_string(state));
}

std::string standing_word(const Trial& trial) {
  if (!trial.is_feasible()) return "infeasible";
  return trial.is_paused ? "paused" : state_word(trial.state);
}

std::string settings_text(const Trial& trial) {
  std::vector<std::string> pairs;
  for (const auto& [parameter, value] : trial.settings)
    pairs.push_back(parameter->name + "=" + parameter->text(value));
  return pairs.empty() ? "no parameters" : join(pairs, " ");
}

std::string metrics_text(const MetricValues& metrics) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : metrics) pairs.push_back(name + "=" + brief_number(value));
  return join(pairs, " ");
}

std::string result_text(std::span<const Objective> objectives, const Trial& trial) {
  const std::string beside = metrics_text(trial.metrics());
  if (!objectives.front().ranks_trials()) return beside.empty() ? "done" : beside;
  MetricValues values;
  for (std::size_t i = 0; i < std::min(objectives.size(), trial.values.size()); ++i)
    values.emplace_back(objectives[i].metric, trial.values[i]);
  return fmt::format("{}{}{}", metrics_text(values), beside.empty() ? "" : " (" + beside + ")",
                     trial.is_feasible() ? "" : ", infeasible");
}

std::string setting_cell(const Trial& trial, const std::string& name) {
  const Setting* setting = find_setting(trial.settings, name);
  if (setting == nullptr) return "";
  if (setting->parameter->step == 0) return fmt::format("{:.3g}", setting->value);
  return shorten(printable(setting->parameter->text(setting->value)), 14);
}

Json value_json(const Trial& trial) {
  const auto value = trial.value();
  return value ? number_to_json(*value) : Json();
}

Json trial_json(const Trial& trial, const Path& study_folder) {
  Json metrics = Json::object();
  for (const auto& [name, value] : trial.metrics()) metrics[name] = number_to_json(value);
  const bool has_folder = !study_folder.empty();
  Json json{{"number", trial.number},
            {"state", to_string(trial.state)},
            {"value", value_json(trial)},
            {"params", to_external(trial.settings)},
            {"metrics", metrics},
            {"user_attrs", trial.attributes},
            {"failure", text_or_null(trial.failure)},
            {"feasible", trial.is_feasible()},
            {"paused", trial.is_paused},
            {"left_out", trial.left_out},
            {"rerun_of", trial.rerun_of ? Json(*trial.rerun_of) : Json()},
            {"code_version", text_or_null(trial.code.version)},
            {"started", trial.started ? Json(format_utc(*trial.started)) : Json()},
            {"seconds", trial.duration ? Json(std::round(*trial.duration / 1ms) / 1000) : Json()},
            {"device_seconds", std::round(trial.device_seconds() * 1000) / 1000},
            {"host", text_or_null(trial.host)},
            {"devices", trial.device_indices()},
            {"folder",
             has_folder ? Json(std::filesystem::absolute(trial_folder(study_folder, trial.number)))
                        : Json()}};
  json["values"] = Json::array();
  for (const double value : trial.values) json["values"].push_back(number_to_json(value));
  for (std::size_t i = 1; i < trial.values.size(); ++i)
    json["other_values"].push_back(number_to_json(trial.values[i]));
  return json;
}

std::string facts_text(const Facts& facts) {
  std::vector<Row> rows;
  for (const auto& [label, text] : facts) {
    for (bool is_first = true; const auto line : split(text, '\n'))
      rows.push_back({std::exchange(is_first, false) ? label + ":" : "", std::string(line)});
  }
  return join(render_table(std::move(rows)), "\n") + "\n";
}

}  // namespace inspan

#include "ui/report/plotting.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/numbers.h"
#include "base/text.h"
#include "ui/text/trial_format.h"

namespace inspan {

std::vector<const Trial*> sample_of(const StudyResults& results, std::size_t most) {
  auto best = results.study.objectives.size() > 1 ? results.pareto_set() : results.ranking();
  best.resize(std::min(best.size(), most / 10));
  const std::set<const Trial*> taken(best.begin(), best.end());
  std::vector<const Trial*> sample;
  const std::size_t stride = 1 + (results.trials.size() / most);
  for (std::size_t i = 0; i < results.trials.size(); i += stride) {
    if (!taken.contains(&results.trials[i])) sample.push_back(&results.trials[i]);
  }
  sample.insert(sample.end(), best.rbegin(), best.rend());
  return sample;
}

TrialStyles::TrialStyles(const StudyResults& results) : best_(results.pareto_set()) {
  if (results.study.objectives.size() == 1 && !best_.empty()) best_.resize(1);
  std::ranges::sort(best_);
}

std::string TrialStyles::of(const Trial& trial) const {
  return std::ranges::binary_search(best_, &trial) ? "best" : standing_word(trial);
}

std::string hint_for(const Trial& trial) {
  return fmt::format("trial {}: {}", trial.number,
                     trial.value() ? brief_number(trial.values.front()) : standing_word(trial));
}

Axis result_axis(const Objective& objective, std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  std::ranges::sort(values);
  const bool minimizes = objective.direction == Direction::minimize;
  std::string title = objective.metric;

  if (!minimizes) std::ranges::reverse(values);
  if (values.size() >= 5) {
    const double reach = 5 * std::abs(values[values.size() * 3 / 4] - values.front());
    const auto is_far = [&, best = values.front()](double value) {
      return reach > 0 && std::abs(value - best) > reach;
    };
    if (std::erase_if(values, is_far) > 0) title += " (far worse values are at the edge)";
  }
  return numeric_axis(title, values, minimizes);
}

double objective_value(const Trial& trial, std::size_t objective) {
  return objective < trial.values.size() ? trial.values[objective] : NAN;
}

Axis result_axis(const StudyResults& results, std::size_t objective) {
  std::vector<double> values;
  for (const auto& trial : results.trials) values.push_back(objective_value(trial, objective));
  const Objective& own = results.study.objectives[objective];
  // A Pareto set reaches far into the poor values of each objective.
  if (results.study.objectives.size() > 1) return numeric_axis(own.metric, values, true);
  return result_axis(own, values);
}

double height_of(const Trial& trial, const StudyResults& results) {
  const double worst = as_loss(INFINITY, results.study.objective().direction);
  return trial.value().value_or(trial.state == TrialState::fail ? worst : NAN);
}

namespace {

Column column_of(const StudyResults& results, const std::string& name) {
  Column column{.hull = {.name = name, .low = INFINITY, .high = -INFINITY, .log = true}};
  Parameter& hull = column.hull;
  std::map<const Trial*, const Setting*> settings;
  for (const auto& trial : results.trials) {
    const Setting* setting = find_setting(trial.settings, name);
    if (setting == nullptr) continue;
    settings[&trial] = setting;
    if (!setting->parameter->choices.empty()) hull.kind = Parameter::Kind::choice;
  }
  std::map<std::string, double> indices;
  const auto index_of = [&](const std::string& text) {
    if (indices.emplace(text, indices.size()).second) hull.choices.push_back({.text = text});
    return indices[text];
  };
  for (const auto& [trial, setting] : settings) {
    for (const auto& choice : setting->parameter->choices) index_of(choice.text);
    const double value = hull.kind == Parameter::Kind::choice
                             ? index_of(setting->parameter->text(setting->value))
                             : setting->value;
    column.values[trial] = value;
    hull.low = std::min(hull.low, value);
    hull.high = std::max(hull.high, value);
    hull.log = hull.log && setting->parameter->log && value > 0;
  }
  if (hull.kind != Parameter::Kind::choice) return column;
  hull = {.name = name,
          .kind = hull.kind,
          .high = static_cast<double>(hull.choices.size()) - 1,
          .step = 1,
          .choices = hull.choices};
  return column;
}

}  // namespace

std::vector<Column> columns_of(const StudyResults& results) {
  constexpr std::size_t most = 100;
  std::vector<Column> columns;
  for (const auto& name : results.parameter_names()) {
    if (columns.size() == most) break;
    if (Column column = column_of(results, name); column.hull.low < column.hull.high)
      columns.push_back(std::move(column));
  }
  return columns;
}

Axis axis_of(const Parameter& hull) {
  if (hull.choices.empty())
    return numeric_axis(hull.name, std::array{hull.low, hull.high}, hull.log);
  std::vector<std::string> labels;
  for (const auto& choice : hull.choices) labels.push_back(choice.text);
  return labelled_axis(hull.name, labels);
}

std::vector<std::string> metric_names(const StudyResults& results) {
  constexpr std::size_t most = 200;
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const Objective& objective : results.study.objectives) seen.insert(objective.metric);
  for (const Trial& trial : results.trials) {
    for (const auto& [name, value] : trial.metrics()) {
      if (names.size() < most && seen.insert(name).second) names.push_back(name);
    }
  }
  return names;
}

std::pair<const char*, double> time_unit_for(double seconds) {
  if (seconds > 3 * 3600) return {"hours", 3600};
  return seconds > 180 ? std::pair("minutes", 60.0) : std::pair("seconds", 1.0);
}

}  // namespace inspan

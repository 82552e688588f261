#include "ui/report/result_charts.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/numbers.h"
#include "base/text.h"
#include "tuning/search/importance.h"
#include "ui/report/chart.h"
#include "ui/text/trial_format.h"

namespace inspan {
namespace {

using Trials = std::vector<const Trial*>;

constexpr double full_width = 960;
constexpr double row_height = 20;
constexpr double margins = 66;

// The best, and an even spread of the others, so that a long study stays a small page. The best
// come last, to be drawn on top.
Trials sample_of(const StudyResults& results, std::size_t most) {
  Trials best = results.ranking();
  best.resize(std::min(best.size(), most / 10));
  const std::set<const Trial*> taken(best.begin(), best.end());
  Trials sample;
  const std::size_t stride = 1 + (results.trials.size() / most);
  for (std::size_t i = 0; i < results.trials.size(); i += stride) {
    if (!taken.contains(&results.trials[i])) sample.push_back(&results.trials[i]);
  }
  sample.insert(sample.end(), best.rbegin(), best.rend());
  return sample;
}

std::string style_of(const Trial& trial, const Trial* best) {
  return &trial == best ? "best" : state_word(trial.state);
}

std::string hint_for(const Trial& trial) {
  return fmt::format("trial {}: {}", trial.number,
                     trial.value() ? brief_number(trial.values.front()) : state_word(trial.state));
}

// A diverged run would flatten all others, so the axis ends before the worst outliers.
Axis result_axis(const StudyResults& results, std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  std::ranges::sort(values);
  const bool minimizes = results.study.objective().direction == Direction::minimize;
  std::string title = results.study.objective().metric;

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

Axis result_axis(const StudyResults& results) {
  std::vector<double> values;
  for (const auto& trial : results.trials) values.push_back(trial.value().value_or(NAN));
  return result_axis(results, values);
}

// A failure is drawn at the worst edge.
double height_of(const Trial& trial, const StudyResults& results) {
  const double worst = as_loss(INFINITY, results.study.objective().direction);
  return trial.value().value_or(trial.state == TrialState::fail ? worst : NAN);
}

// One parameter's values in all trials, although its range or choices may differ between them.
struct Column {
  Parameter hull;
  std::map<const Trial*, double> values;
};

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

// Without those that never change.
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

}  // namespace

std::string history_chart(const StudyResults& results) {
  if (results.trials.empty()) return "";
  const auto last = static_cast<double>(results.trials.back().number);
  Chart chart("History", numeric_axis("trial", std::array{0.0, last}, false), result_axis(results),
              full_width, 320);
  const Direction direction = results.study.objective().direction;
  std::vector<Spot> records;
  for (const auto& trial : results.trials) {
    const Spot at{static_cast<double>(trial.number), trial.value().value_or(NAN)};
    if (!trial.is_complete() ||
        (!records.empty() && as_loss(at.y, direction) >= as_loss(records.back().y, direction)))
      continue;
    if (!records.empty()) records.push_back({at.x, records.back().y});
    records.push_back(at);
  }
  if (!records.empty()) records.push_back({last, records.back().y});
  chart.line(records, "best", "the best so far");
  const Trial* best = results.best();
  for (const Trial* trial : sample_of(results, 2000)) {
    chart.dot({static_cast<double>(trial->number), height_of(*trial, results)},
              style_of(*trial, best), hint_for(*trial) + " with " + settings_text(*trial));
  }
  return chart.svg();
}

std::string curves_chart(const StudyResults& results) {
  constexpr std::size_t most_points = 150;
  std::vector<std::pair<const Trial*, std::vector<Spot>>> curves;
  std::vector<double> steps;
  std::vector<double> values;
  for (const Trial* trial : sample_of(results, 200)) {
    const std::size_t count = std::min(trial->curve.size(), most_points);
    if (count == 0) continue;
    auto& spots = curves.emplace_back(trial, std::vector<Spot>()).second;
    for (std::size_t i = 0; i < count; ++i) {
      const CurvePoint& point =
          trial->curve[count == 1 ? 0 : i * (trial->curve.size() - 1) / (count - 1)];
      spots.push_back({steps.emplace_back(point.step), values.emplace_back(point.value)});
    }
  }
  if (steps.size() == curves.size()) return "";
  Chart chart("Learning curves", numeric_axis("step", steps, false), result_axis(results, values),
              full_width, 360);
  const Trial* best = results.best();
  for (const auto& [trial, spots] : curves) {
    chart.line(spots, style_of(*trial, best), hint_for(*trial) + " with " + settings_text(*trial));
    if (trial->state == TrialState::pruned) chart.dot(spots.back(), "pruned", hint_for(*trial));
  }
  return chart.svg();
}

std::string parameter_charts(const StudyResults& results) {
  const Axis result = result_axis(results);
  const Trials sample = sample_of(results, 1000);
  const Trial* best = results.best();
  std::string charts;
  for (const auto& [hull, values] : columns_of(results)) {
    Chart chart(hull.name, axis_of(hull), result, full_width / 3, 230);
    for (const Trial* trial : sample) {
      const auto found = values.find(trial);
      if (found == values.end()) continue;
      // Side by side, so that the trials of one choice do not hide each other.
      const double nudge =
          hull.choices.empty() ? 0 : static_cast<double>((trial->number * 7 % 11) - 5) / 30;
      chart.dot({found->second + nudge, height_of(*trial, results)}, style_of(*trial, best),
                hint_for(*trial));
    }
    charts += chart.svg();
  }
  return charts.empty() ? "" : "<div class=\"tiles\">" + charts + "</div>";
}

ImportanceChart importance_chart(const StudyResults& results) {
  const auto columns = columns_of(results);
  Space space;
  for (const auto& column : columns) space.push_back(column.hull);
  History history(space);
  for (std::size_t place = 0; const Trial& trial : results.trials) {
    Point point;
    for (const auto& [hull, values] : columns) {
      // A trial without it counts as in the middle.
      point.push_back(values.contains(&trial) ? values.at(&trial) : hull.from_unit(0.5));
    }
    const Outcome outcome = outcome_of(trial, results.study.objectives, results.traces.at(place++));
    if (outcome.is_result()) history.add(point, outcome);
  }
  const Importances found = importances(history);
  const std::string evidence = count_of(history.result_count(), "complete or pruned trial");
  if (found.shares.empty()) {
    return {.remark = fmt::format(
                "There is too little to tell from: {}, where this needs {} with different results.",
                evidence, fewest_for_importances)};
  }
  std::vector<std::pair<double, std::string>> shares;
  for (const double share : found.shares) shares.emplace_back(share, space[shares.size()].name);
  std::ranges::sort(shares);
  std::vector<std::string> names;
  for (const auto& [share, name] : shares) names.push_back(name);
  Chart chart("Importances",
              numeric_axis("percent", std::array{0.0, 100 * shares.back().first}, false),
              labelled_axis("", names), full_width,
              margins + (row_height * static_cast<double>(names.size())), 170);
  for (double row = 0; const auto& [share, name] : shares) {
    chart.bar({0, row - 0.35}, {100 * share, row + 0.35}, "complete",
              fmt::format("{}: {:.1f}%", name, 100 * share));
    ++row;
  }
  const char* doubt = found.is_reliable ? ""
                                        : " That is too little evidence: the parameters do not yet "
                                          "predict these results, so the shares may be chance.";
  return {
      chart.svg(),
      fmt::format("How much each parameter moves a trial's rank, alone or with others, by {}.{}",
                  evidence, doubt)};
}

}  // namespace inspan

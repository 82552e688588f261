#include "ui/report/result_charts.h"

#include <algorithm>
#include <cmath>

#include "base/numbers.h"
#include "base/text.h"
#include "tuning/search/importance.h"
#include "ui/report/plotting.h"
#include "ui/text/trial_format.h"

namespace inspan {

std::string history_chart(const StudyResults& results) {
  if (results.trials.empty()) return "";
  const auto last = static_cast<double>(results.trials.back().number);
  Chart chart("History", numeric_axis("trial", std::array{0.0, last}, false), result_axis(results),
              full_width, 320);
  const Direction direction = results.study.objective().direction;
  std::vector<Spot> records;
  for (const auto& trial : results.trials) {
    const Spot at{static_cast<double>(trial.number), trial.value().value_or(NAN)};
    if (!trial.can_be_best() ||
        (!records.empty() && as_loss(at.y, direction) >= as_loss(records.back().y, direction)))
      continue;
    if (!records.empty()) records.push_back({at.x, records.back().y});
    records.push_back(at);
  }
  if (!records.empty()) records.push_back({last, records.back().y});
  chart.line(records, "best", "the best so far");
  const TrialStyles styles(results);
  for (const Trial* trial : sample_of(results, 2000)) {
    chart.dot({static_cast<double>(trial->number), height_of(*trial, results)}, styles.of(*trial),
              hint_for(*trial) + " with " + settings_text(*trial));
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
  Chart chart("Learning curves", numeric_axis("step", steps, false),
              result_axis(results.study.objective(), values), full_width, 360);
  const TrialStyles styles(results);
  for (const auto& [trial, spots] : curves) {
    chart.line(spots, styles.of(*trial), hint_for(*trial) + " with " + settings_text(*trial));
    if (trial->state == TrialState::pruned)
      chart.dot(spots.back(), styles.of(*trial), hint_for(*trial));
  }
  return chart.svg();
}

std::string parameter_charts(const StudyResults& results) {
  const Axis result = result_axis(results);
  const auto sample = sample_of(results, 1000);
  const TrialStyles styles(results);
  std::string charts;
  for (const auto& [hull, values] : columns_of(results)) {
    Chart chart(hull.name, axis_of(hull), result, full_width / 3, 230);
    for (const Trial* trial : sample) {
      const auto found = values.find(trial);
      if (found == values.end()) continue;
      // Side by side, so that the trials of one choice do not hide each other.
      const double nudge =
          hull.choices.empty() ? 0 : static_cast<double>((trial->number * 7 % 11) - 5) / 30;
      chart.dot({found->second + nudge, height_of(*trial, results)}, styles.of(*trial),
                hint_for(*trial));
    }
    charts += chart.svg();
  }
  return as_tiles(charts);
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

#include "ui/report/goal_charts.h"

#include <algorithm>
#include <cmath>

#include "base/numbers.h"
#include "base/text.h"
#include "ui/report/plotting.h"
#include "ui/text/trial_format.h"

namespace inspan {
namespace {

// The edge of what two objectives' front dominates.
std::vector<Spot> staircase(const std::vector<const Trial*>& front) {
  std::vector<Spot> spots;
  for (const Trial* trial : front) {
    const Spot at{objective_value(*trial, 0), objective_value(*trial, 1)};
    if (!spots.empty()) spots.push_back({at.x, spots.back().y});
    spots.push_back(at);
  }
  return spots;
}

// How much device time all trials had taken by a moment.
class DeviceClock {
 public:
  explicit DeviceClock(const StudyResults& results) {
    std::vector<std::pair<double, double>> changes;
    for (const Trial& trial : results.trials) {
      for (const Stint& stint : trial.stints()) {
        const double from = to_unix_seconds(stint.started);
        changes.emplace_back(from, stint.device_count);
        changes.emplace_back(from + stint.duration.count(), -stint.device_count);
      }
    }
    std::ranges::sort(changes);
    for (double busy = 0; const auto& [time, change] : changes) {
      sums_.emplace_back(time, sums_.empty() ? 0 : total() + (busy * (time - sums_.back().first)));
      busy += change;
    }
  }

  double total() const { return sums_.empty() ? 0 : sums_.back().second; }
  double at_end_of(const Trial& trial) const {
    const auto stints = trial.stints();
    if (stints.empty()) return NAN;
    const double end = to_unix_seconds(stints.back().started) + stints.back().duration.count();
    const auto found = std::ranges::lower_bound(sums_, end, {}, &std::pair<double, double>::first);
    return found != sums_.end() ? found->second : total();
  }

 private:
  std::vector<std::pair<double, double>> sums_;  // by Unix time
};

}  // namespace

std::string pareto_charts(const StudyResults& results) {
  const auto& objectives = results.study.objectives;
  const TrialStyles styles(results);
  const bool is_pair = objectives.size() == 2;
  std::string charts;
  for (std::size_t x = 0; x < objectives.size(); ++x) {
    for (std::size_t y = x + 1; y < objectives.size(); ++y) {
      Chart chart(is_pair ? "Pareto front" : objectives[x].metric + " and " + objectives[y].metric,
                  result_axis(results, x), result_axis(results, y),
                  is_pair ? full_width : full_width / 3, is_pair ? 380 : 260);
      if (is_pair) chart.line(staircase(results.pareto_set()), "best", "the Pareto front");
      for (const Trial* trial : sample_of(results, 2000)) {
        if (!trial->is_complete()) continue;
        chart.dot({objective_value(*trial, x), objective_value(*trial, y)}, styles.of(*trial),
                  fmt::format("trial {}: {} with {}", trial->number,
                              result_text(objectives, *trial), settings_text(*trial)));
      }
      charts += chart.svg();
    }
  }
  return is_pair ? charts : as_tiles(charts);
}

std::string metric_charts(const StudyResults& results) {
  const auto names = metric_names(results);
  const auto sample = sample_of(results, std::max<std::size_t>(4000 / (names.size() + 3), 50));
  const Axis result = result_axis(results);
  const TrialStyles styles(results);
  std::vector<MetricValues> metrics;
  for (const Trial* trial : sample) metrics.push_back(trial->metrics());
  std::string charts;
  for (const std::string& name : names) {
    std::vector<double> values;
    for (const MetricValues& own : metrics) {
      const auto found = std::ranges::find(own, name, &MetricValues::value_type::first);
      values.push_back(found != own.end() ? found->second : NAN);
    }
    Chart chart("Metric " + name, numeric_axis(name, values, true), result, full_width / 3, 230);
    for (std::size_t i = 0; const Trial* trial : sample) {
      const double value = values[i++];
      chart.dot({value, objective_value(*trial, 0)}, styles.of(*trial),
                fmt::format("{} and {}={}", hint_for(*trial), name, brief_number(value)));
    }
    charts += chart.svg();
  }
  return as_tiles(charts);
}

std::string device_time_chart(const StudyResults& results) {
  const DeviceClock clock(results);
  const Objective& objective = results.study.objective();
  std::vector<std::pair<double, const Trial*>> ends;
  for (const Trial* trial : results.ranking()) {
    if (const double end = clock.at_end_of(*trial); !std::isnan(end)) ends.emplace_back(end, trial);
  }
  if (ends.empty() || clock.total() <= 0) return "";
  std::ranges::sort(ends);
  const auto [unit, seconds] = time_unit_for(clock.total());
  std::vector<std::pair<Spot, const Trial*>> records;
  std::vector<double> values;
  std::vector<Spot> steps;
  for (const auto& [end, trial] : ends) {
    const Spot at{end / seconds, objective_value(*trial, 0)};
    if (!steps.empty() && as_loss(at.y - steps.back().y, objective.direction) >= 0) continue;
    if (!steps.empty()) steps.push_back({at.x, steps.back().y});
    steps.push_back(at);
    records.emplace_back(at, trial);
    values.push_back(at.y);
  }
  steps.push_back({clock.total() / seconds, steps.back().y});
  Chart chart(
      "Device time",
      numeric_axis(fmt::format("device time in {}", unit), std::array{0.0, steps.back().x}, false),
      result_axis(objective, values), full_width, 260);
  chart.line(steps, "best", "the best so far");
  for (const auto& [at, trial] : records)
    chart.dot(at, trial == records.back().second ? "best" : "complete", hint_for(*trial));
  return chart.svg();
}

std::string repeats_chart(const Repeats& repeats) {
  std::vector<std::string> labels;
  std::vector<double> values;
  for (const Repeated& each : repeats.trials) {
    labels.insert(labels.begin(), fmt::format("trial {}", each.trial->number));
    values.insert(values.end(), each.values.begin(), each.values.end());
    values.insert(values.end(), {each.estimate.mean - each.estimate.margin,
                                 each.estimate.mean + each.estimate.margin});
  }
  if (labels.empty()) return "";
  Chart chart("Repeats", numeric_axis(repeats.objective.metric, values, false),
              labelled_axis("", labels), full_width,
              margins + (36 * static_cast<double>(labels.size())), 90);
  for (auto row = static_cast<double>(labels.size()); const Repeated& each : repeats.trials) {
    const auto& [count, mean, deviation, margin] = each.estimate;
    --row;
    if (!std::isnan(margin)) {
      chart.bar({mean - margin, row - 0.22}, {mean + margin, row + 0.22}, "interval",
                fmt::format("95% interval: {} to {}", brief_number(mean - margin),
                            brief_number(mean + margin)));
    }
    for (const double value : each.values) chart.dot({value, row}, "complete", brief_number(value));
    chart.dot({mean, row}, "best", "mean: " + brief_number(mean));
  }
  return chart.svg();
}

}  // namespace inspan

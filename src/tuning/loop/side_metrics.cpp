#include "tuning/loop/side_metrics.h"

#include <cmath>

#include "tuning/study/metric_name.h"

namespace inspan {

SideMetrics::SideMetrics(const StudyDefinition& definition, MetricValues earlier)
    : definition_(definition), earlier_(std::move(earlier)) {
  const auto add = [&](const std::string& name) {
    const bool is_first = normalise_name(name) == normalise_name(definition.objective().metric);
    if (!is_first && find(name) == nullptr) metrics_.emplace_back(name);
  };
  for (const Objective& objective : definition.objectives) add(objective.metric);
  for (const Constraint& constraint : definition.constraints) add(constraint.metric);
}

const SideMetric* SideMetrics::find(const std::string& name) const {
  const auto found = std::ranges::find_if(metrics_, [&](const SideMetric& metric) {
    return normalise_name(metric.name()) == normalise_name(name);
  });
  return found != metrics_.end() ? &*found : nullptr;
}

void SideMetrics::read_line(std::string_view line, bool is_end) {
  for (SideMetric& metric : metrics_) metric.read_line(line, is_end);
}

void SideMetrics::log(std::string_view logger, const LoggedValues& values) {
  for (SideMetric& metric : metrics_) metric.log(logger, values);
}

void SideMetrics::report(const Json& metrics) {
  for (SideMetric& metric : metrics_) metric.report(metrics);
}

double SideMetrics::value_of(const std::string& name, double first, const MetricValues& sooner,
                             const MetricValues& later) const {
  const SideMetric* metric = find(name);
  if (metric == nullptr) return first;
  for (std::size_t i = 1; i < returned_.size(); ++i) {
    if (find(definition_.objectives[i].metric) == metric) return returned_[i];
  }
  if (metric->is_in_doubt()) return NAN;
  for (const auto& value : {value_named(sooner, name), metric->last(), value_named(later, name),
                            value_named(earlier_, name)}) {
    if (value) return *value;
  }
  return NAN;
}

std::vector<float> SideMetrics::row(double first) const {
  std::vector<float> row;
  const auto add = [&](double value) {
    row.push_back(static_cast<float>(std::clamp(value, -1e38, 1e38)));
  };
  for (const auto& [metric, direction] : std::span(definition_.objectives).subspan(1))
    add(as_loss(value_of(metric, first, {}, {}), direction));
  for (const Constraint& constraint : definition_.constraints) {
    const double value = value_of(constraint.metric, first, {}, {});
    add(std::isnan(value) ? NAN : constraint.excess(value));
  }
  return row;
}

void SideMetrics::complete(TrialEnd& end, const MetricValues& beside_best) const {
  if (is_empty() || end.values.empty()) return;
  const MetricValues set = Trial{.attributes = end.attributes}.metrics();
  const auto value = [&](const std::string& name) {
    return value_of(name, end.values.front(), beside_best, set);
  };
  const bool is_complete = end.state == TrialState::complete;
  for (const SideMetric& metric : metrics_) {
    const double own = value(metric.name());
    if (std::isnan(own) && is_complete) {
      end.state = TrialState::fail;
      end.failure = metric.last() || !returned_.empty() ? metric.name() + " has no value, or is nan"
                                                        : metric.why_no_value();
      return end.values.clear();
    }
    // The one that is beside the first objective may be an older value.
    for (const auto& [name, older] : set) {
      if (normalise_name(name) == normalise_name(metric.name())) end.attributes.erase(name);
    }
    const bool is_objective =
        std::ranges::count(definition_.objectives, metric.name(), &Objective::metric) > 0;
    if (!std::isnan(own) && !(is_objective && is_complete))
      end.attributes[metric.name()] = number_to_json(own);
  }
  if (!is_complete) {
    // Optuna wants all of a trial's values or none.
    if (definition_.objectives.size() > 1) end.values.clear();
    return;
  }
  for (const Constraint& constraint : definition_.constraints)
    end.system_attributes["constraints"].push_back(constraint.excess(value(constraint.metric)));
  for (const Objective& objective : std::span(definition_.objectives).subspan(1))
    end.values.push_back(value(objective.metric));
}

}  // namespace inspan

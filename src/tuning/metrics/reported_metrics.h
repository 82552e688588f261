#pragma once

#include <set>

#include "base/json.h"
#include "tuning/metrics/metric_source.h"
#include "tuning/metrics/step_counter.h"

namespace inspan {

// The metric as a trial hands it over through the Python package.
class ReportedMetrics final : public MetricSource {
 public:
  explicit ReportedMetrics(const MetricSpec& spec) : MetricSource(spec), name_(spec.name) {}

  struct Sorted {
    std::optional<double> metric;
    Json others = Json::object();
  };
  // Tells the metric from the rest of a dict. Throws if it is not a number.
  Sorted sort(const Json& metrics);

  // From `inspan.report`: the whole dict, which may have a step or an epoch, and its sorted parts.
  void add(double metric, const Json& whole, const Json& others);
  // From an objective's `trial.report`. As in Optuna, only the first for a step counts.
  void add(CurvePoint point);

  std::string_view id() const override { return reported_source; }
  std::vector<MetricReading> take_readings() override { return std::exchange(readings_, {}); }
  bool may_repeat_steps() const override { return false; }
  bool is_in_doubt() const override { return false; }
  std::optional<std::string> problem() const override;
  // Whoever reports a metric has chosen it.
  bool looks_like_training() const override { return false; }

 private:
  std::string name_;
  StepCounter steps_;
  std::set<std::int64_t> steps_given_;
  std::vector<MetricReading> readings_;
  bool has_had_a_reading_ = false;
};

}  // namespace inspan

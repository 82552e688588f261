#pragma once

#include <list>

#include "tuning/metrics/side_metric.h"
#include "tuning/study/study.h"
#include "tuning/study/trial_store.h"

namespace inspan {

// A running trial's further objectives, and the metrics that have a constraint.
class SideMetrics {
 public:
  // `definition` outlives it. `earlier` are the metrics of a trial that was paused.
  SideMetrics(const StudyDefinition& definition, MetricValues earlier);

  bool is_empty() const { return metrics_.empty() && definition_.constraints.empty(); }
  void read_line(std::string_view line, bool is_end);
  void log(std::string_view logger, const LoggedValues& values);
  void report(const Json& metrics);
  // One value for each objective.
  void set_returned(std::vector<double> values) { returned_ = std::move(values); }

  // As in Outcome, with NaN for those that have not come. `first` is the first objective's value.
  std::vector<float> row(double first) const;
  // Adds the values to an `end` that has that of the first objective. It fails a complete trial
  // that lacks one. `beside_best` came with the result, if that is not the last value.
  void complete(TrialEnd& end, const MetricValues& beside_best) const;

 private:
  const SideMetric* find(const std::string& name) const;
  // `sooner` counts before what has been read, and `later` after it.
  double value_of(const std::string& name, double first, const MetricValues& sooner,
                  const MetricValues& later) const;

  const StudyDefinition& definition_;
  std::list<SideMetric> metrics_;
  MetricValues earlier_;
  std::vector<double> returned_;
};

}  // namespace inspan

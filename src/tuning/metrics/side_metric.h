#pragma once

#include "tuning/metrics/trial_metrics.h"

namespace inspan {

// A further objective, or a metric with a constraint. It comes from the same sources as the first
// objective, by the same rules, but only its last value is kept.
class SideMetric {
 public:
  explicit SideMetric(const std::string& name) : name_(name), sources_({.name = name}, "") {}

  void read_line(std::string_view line, bool is_end);
  void log(std::string_view logger, const LoggedValues& values);
  // `inspan.report`, or a dict that a function has returned.
  void report(const Json& metrics);

  const std::string& name() const { return name_; }
  // Absent if it has had none, or if that is in doubt.
  std::optional<double> last() const {
    return sources_.source().is_in_doubt() ? std::nullopt : last_;
  }
  bool is_in_doubt() const { return sources_.source().is_in_doubt(); }
  std::string why_no_value() const;

 private:
  void take_readings();

  std::string name_;
  TrialMetrics sources_;
  std::optional<double> last_;
};

}  // namespace inspan

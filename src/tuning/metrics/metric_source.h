#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuning/study/trial.h"

namespace inspan {

// One step of a trial's metric.
struct MetricReading {
  CurvePoint point;
  MetricValues beside;  // the other numbers that came with it
};

// Somewhere that a trial's metric comes from. Each kind has its own way to be fed.
class MetricSource {
 public:
  virtual ~MetricSource() = default;

  // Those since the last call. A later one replaces an earlier one of the same step.
  virtual std::vector<MetricReading> take_readings() = 0;
  // Whether it may give a step again, so that a value is final only when the next step comes.
  virtual bool may_repeat_steps() const = 0;
  // Whether its last reading may not be the metric, and so must not become the trial's result.
  virtual bool is_in_doubt() const = 0;
  // Why it is in doubt, or has had no reading. Absent if it has nothing to say.
  virtual std::optional<std::string> problem() const = 0;
};

}  // namespace inspan

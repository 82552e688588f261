#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tuning/study/trial.h"

namespace inspan {

// The names that a source has had on offer, each with its last value.
class SeenMetrics {
 public:
  // Past `most`, a new name replaces the oldest that came only once, as a script's settings do.
  explicit SeenMetrics(std::size_t most) : most_(most) {}

  void note(std::string_view name, double value);

  const MetricValues& values() const { return values_; }
  // "loss, val_loss".
  std::string names() const;
  // One that measures the same as `metric` on held-out data, and on a validation set if there is
  // one.
  std::optional<std::string> held_out_twin(std::string_view metric) const;

 private:
  std::size_t most_;
  MetricValues values_;
  std::vector<bool> came_again_;
};

// Replaces the value of `name`, or adds it while there are fewer than 40.
void keep_beside(MetricValues& values, const std::string& name, double value);

}  // namespace inspan

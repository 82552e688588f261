#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/units.h"

namespace inspan {

enum class ProgressStyle : std::uint8_t {
  none,
  lines,  // one a minute, for logs
  bar,
};

// Tells on standard error how far a run has come, how fast it goes and how long it has left.
class ProgressMeter {
 public:
  // A step takes `per_step` of `things`, such as "images".
  ProgressMeter(ProgressStyle style, std::int64_t steps, double per_step, std::string things);
  ProgressMeter(const ProgressMeter&) = delete;
  ProgressMeter& operator=(const ProgressMeter&) = delete;
  ~ProgressMeter() { clear(); }

  // After `step` steps. The first call only starts the clock, so resuming and warming up do not
  // count.
  void advance(std::int64_t step, const std::string& label);
  // Before anything else is printed.
  void clear();

 private:
  struct Mark {
    std::int64_t step = 0;
    Instant time;
  };

  ProgressStyle style_;
  std::int64_t steps_;
  double per_step_;
  std::string things_;
  std::optional<Mark> first_;
  Instant next_showing_;
  bool is_drawn_ = false;
};

}  // namespace inspan

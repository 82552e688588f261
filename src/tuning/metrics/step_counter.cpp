#include "tuning/metrics/step_counter.h"

#include <cmath>
#include <utility>

namespace inspan {

std::int64_t StepCounter::place(const Position& position) {
  const auto printed = position.step ? position.step : position.epoch;
  const bool repeated = std::exchange(last_position_, position) == position;
  if (printed && repeated) return last_place_;
  if (printed && (*printed < 0 || *printed > 1e15 || *printed != std::floor(*printed))) {
    counting_ = true;
  }
  if (!printed || counting_) return ++last_place_;

  const auto number = static_cast<std::int64_t>(*printed);
  if (number + offset_ <= last_place_) offset_ = last_place_ + (number == 0 ? 1 : 0);
  last_place_ = number + offset_;
  return last_place_;
}

}  // namespace inspan

#include "tuning/loop/continuation.h"

#include <cmath>

namespace inspan {
namespace {

bool is_given(const Position& position) {
  return position.step || position.epoch;
}

// Steps may start again with each epoch.
std::pair<double, double> order_of(const Position& position) {
  return {position.epoch.value_or(0), position.step.value_or(0)};
}

// A line such as "final loss=0.3" has no position, though the others have.
bool are_alike(const Position& a, const Position& b) {
  return is_given(a) && a.step.has_value() == b.step.has_value() &&
         a.epoch.has_value() == b.epoch.has_value();
}

}  // namespace

Continuation::Continuation(std::span<const CurvePoint> curve, const Position& first,
                           const Position& last)
    : first_(curve.front()), last_(curve.back()), first_position_(first), last_position_(last) {
  if (curve.size() < 2) {
    is_regular_ = false;
    return;
  }
  second_value_ = curve[1].value;
  second_step_ = curve[1].step;
  stride_ = std::max<std::int64_t>(last_.step - curve[curve.size() - 2].step, 1);
  const auto count = std::ssize(curve);
  is_regular_ = count == 2 || curve[count - 2].step - curve[count - 3].step == stride_;
}

bool Continuation::is_the_beginning(const MetricReading& reading) const {
  // With one report, it may as well have been paused before its first checkpoint.
  if (!second_value_) return false;
  if (are_alike(reading.position, first_position_))
    return order_of(reading.position) <= order_of(first_position_);
  if (is_given(last_position_)) return false;
  // Only the value can tell, and only if the curve had clearly left it behind.
  const double way = std::abs(last_.value - first_.value);
  const double gap = std::abs(reading.point.value - first_.value);
  const bool is_steady = std::abs(*second_value_ - first_.value) > way / 10 &&
                         (*second_value_ - first_.value) * (last_.value - *second_value_) >= 0;
  return *second_value_ != first_.value && (gap == 0 || (is_steady && gap < way / 20));
}

Continuation::Verdict Continuation::join(MetricReading& reading) {
  CurvePoint& point = reading.point;
  const bool is_first = !std::exchange(has_read_, true);
  if (is_first && is_the_beginning(reading)) {
    // Some scripts evaluate the model that they have loaded, and call that step 0.
    is_in_doubt_ = is_given(reading.position) &&
                   std::abs(point.value - last_.value) < std::abs(point.value - first_.value);
    if (is_in_doubt_) {
      point.step = first_.step - 1;
      return {.is_known = true};
    }
    shift_ = 0;
    return {.starts_over = true};
  }
  if (is_in_doubt_ && is_the_beginning(reading)) {
    point.step = first_.step - 1;
    return {.is_known = true};
  }
  if (std::exchange(is_in_doubt_, false) && point.step <= second_step_ &&
      second_step_ < last_.step && order_of(reading.position) < order_of(last_position_)) {
    shift_ = 0;
    return {.starts_over = true, .lost = 1};
  }
  Verdict verdict;
  if (!shift_) {
    const bool is_placed = are_alike(reading.position, last_position_);
    const bool is_last_again =
        is_placed ? reading.position == last_position_
                  : is_first && point.value == last_.value && first_.value != last_.value;
    if (is_last_again) {
      point.step = last_.step;
      return {.is_known = true};
    }
    if (is_placed && order_of(reading.position) < order_of(last_position_)) {
      point.step = first_.step - 1;
      return {.is_known = true};
    }
    const auto printed = last_position_.step ? last_position_.step : last_position_.epoch;
    const bool counts_through =
        is_placed && printed == static_cast<double>(last_.step) && point.step > last_.step;
    shift_ = counts_through ? 0 : last_.step + stride_ - point.step;
    if (counts_through && is_regular_ && point.step - last_.step >= 2 * stride_)
      verdict.lost = std::min<std::size_t>(((point.step - last_.step) / stride_) - 1, longest_gap);
  }
  point.step += *shift_;
  return verdict;
}

}  // namespace inspan

#include "tuning/loop/trial_curve.h"

#include <cmath>

namespace inspan {

void TrialCurve::add(MetricReading reading, StepPattern& pattern) {
  if (last_ && last_->point.step == reading.point.step) {
    if (reading.point.value != last_->point.value && !std::isnan(reading.point.value))
      pattern = StepPattern::repeats;
    if (!unstored_.empty()) unstored_.pop_back();
  } else if (last_) {
    if (pattern == StepPattern::unknown) pattern = StepPattern::once;
    const bool was_pruned = pruned_;
    judge_last();
    if (pruned_ && !was_pruned) return;
    best_before_last_ = result();
    last_is_judged_ = false;
  }
  unstored_.push_back(reading.point);
  last_ = std::move(reading);
  if (pattern == StepPattern::once) judge_last();
}

void TrialCurve::judge_last() {
  if (!last_ || std::exchange(last_is_judged_, true)) return;
  trace_.add(as_loss(last_->point.value, direction_));
  // The loop cannot resume a trial, so a pause ends it as a stop does.
  pruned_ = pruned_ || judge_(trace_) != Decision::proceed;
}

void TrialCurve::restart() {
  restarted_ = restarted_ || last_;
  trace_ = Trace(keeps_best_);
  last_.reset();
  best_before_last_.reset();
  last_is_judged_ = false;
  unstored_.clear();
}

std::optional<MetricReading> TrialCurve::result() const {
  if (!keeps_best_ || !last_ || !best_before_last_ || std::isnan(best_before_last_->point.value))
    return last_;
  const bool is_better =
      as_loss(last_->point.value, direction_) < as_loss(best_before_last_->point.value, direction_);
  return is_better ? last_ : best_before_last_;
}

}  // namespace inspan

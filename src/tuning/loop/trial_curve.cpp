#include "tuning/loop/trial_curve.h"

#include <cmath>

#include "tuning/study/catalog.h"

namespace inspan {

void TrialCurve::resume(std::span<const CurvePoint> points, const TrialProgress& progress,
                        const MetricValues& beside) {
  if (points.empty()) return;
  gaps_ = progress.gaps;
  for (const CurvePoint& point : points) {
    best_before_last_ = result();
    last_ = {.point = point, .position = progress.last};
    add_to_trace(trace_, progress, point, direction_);
  }
  if (last_) last_->beside = beside;
  if (best_before_last_) best_before_last_->beside = beside;
  last_is_judged_ = true;
  first_position_ = progress.first;
  continuation_.emplace(points, progress.first, progress.last);
}

bool TrialCurve::join(MetricReading& reading) {
  if (!continuation_) return true;
  const auto [is_known, starts_over, lost] = continuation_->join(reading);
  if (starts_over) {
    has_started_over_ = true;
    restart();
  }
  if (lost > 0) gaps_[reading.point.step] = lost;
  own_reports_ += lost;
  if (is_known && std::exchange(last_repeated_, reading.position) != reading.position)
    ++own_reports_;
  // The last step may have been paused before its final value.
  return !is_known || (last_ && reading.point.step == last_->point.step);
}

void TrialCurve::add(MetricReading reading, StepPattern& pattern) {
  if (!join(reading)) return;
  if (last_ && last_->point.step == reading.point.step) {
    const bool is_own =
        trace_.reports() < reports() || !last_repeated_ || *last_repeated_ != reading.position;
    if (is_own && reading.point.value != last_->point.value && !std::isnan(reading.point.value))
      pattern = StepPattern::repeats;
    if (!unstored_.empty()) unstored_.pop_back();
  } else {
    if (last_ && own_reports_ > 0 && pattern == StepPattern::unknown) pattern = StepPattern::once;
    const bool was_pruned = is_pruned();
    judge_last();
    if (is_pruned() && !was_pruned) return;
    if (!last_) first_position_ = reading.position;
    best_before_last_ = result();
    last_is_judged_ = false;
    ++own_reports_;
  }
  unstored_.push_back(reading.point);
  last_ = std::move(reading);
  if (pattern == StepPattern::once) judge_last();
}

void TrialCurve::judge_last() {
  if (!last_ || std::exchange(last_is_judged_, true)) return;
  add_to_trace(trace_, {.gaps = gaps_}, last_->point, direction_);
  const Decision decision = judge_(trace_);
  if (decision_ == Decision::proceed) decision_ = decision;
}

void TrialCurve::restart() {
  restarted_ = restarted_ || last_;
  trace_ = Trace(keeps_best_);
  last_.reset();
  best_before_last_.reset();
  last_is_judged_ = false;
  own_reports_ = 0;
  gaps_.clear();
  unstored_.clear();
}

void TrialCurve::describe(TrialProgress& progress) const {
  progress.first = first_position_;
  if (last_) progress.last = last_->position;
  progress.gaps = gaps_;
}

std::optional<MetricReading> TrialCurve::result() const {
  if (!keeps_best_ || !last_ || !best_before_last_ || std::isnan(best_before_last_->point.value))
    return last_;
  const bool is_better =
      as_loss(last_->point.value, direction_) < as_loss(best_before_last_->point.value, direction_);
  return is_better ? last_ : best_before_last_;
}

}  // namespace inspan

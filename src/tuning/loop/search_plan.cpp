#include "tuning/loop/search_plan.h"

#include <algorithm>
#include <utility>

namespace inspan {

std::size_t StudyState::room_in_total() const {
  if (holds_back || has_reached_target || (is_exhausted && counts.waiting <= unusable)) return 0;
  return total - std::min(total, counts.finished + counts.running);
}

std::size_t StudyState::room() const {
  if (next == NextStep::Kind::start) return room_in_total();
  // A trial that was interrupted or asked for is run whatever the budget.
  const std::size_t queued =
      std::min(room_in_total(), counts.waiting - std::min(counts.waiting, unusable));
  const bool resumes =
      next == NextStep::Kind::resume && !holds_back && !has_reached_target && total > 0;
  return queued + (resumes ? counts.paused : 0);
}

SearchPlan::SearchPlan(std::size_t parallel, Clock::duration timeout, Clock::duration heartbeat,
                       Instant now)
    : parallel_(parallel),
      heartbeat_(heartbeat),
      deadline_(timeout > 0s ? now + timeout : never),
      last_attempt_(now) {}

void SearchPlan::stop(bool at_once) {
  is_told_to_stop_ = true;
  stops_at_once_ = stops_at_once_ || at_once;
}

bool SearchPlan::times_out(Instant now) {
  if (is_stopping() || now < deadline_) return false;
  has_timed_out_ = true;
  return true;
}

void SearchPlan::committed(Instant now) {
  last_attempt_ = now;
  is_storage_down_ = false;
}

SearchPlan::Outage SearchPlan::commit_failed(const RunState& runs, Instant now) {
  last_attempt_ = now;
  if (!std::exchange(is_storage_down_, true)) down_since_ = now;
  if (stops_at_once_ || (!runs.has_results && has_waited_enough(now - down_since_)))
    return Outage::give_up;
  return now < down_since_ + 2s ? Outage::brief : Outage::lasting;
}

bool SearchPlan::has_waited_enough(Clock::duration waited) const {
  return is_told_to_stop_ ? waited > 1s : has_timed_out_ && waited > 1min;
}

std::size_t SearchPlan::leases_wanted(const StudyState& study, const RunState& runs,
                                      Instant now) const {
  // No device is held while Python starts.
  if (is_stopping() || runs.is_warming || now < start_after_) return 0;
  const std::size_t trials = runs.holds_back ? 0 : study.room();
  return std::min(std::max<std::size_t>(trials, runs.wants_control ? 1 : 0),
                  parallel_ - runs.active);
}

Instant SearchPlan::next_commit(const StudyState& study, const RunState& runs) const {
  constexpr auto curve_interval = 2s;
  if (is_storage_down_) return last_attempt_ + retry_interval;
  if (runs.ended > 0 || runs.has_excused) return last_attempt_;
  if (runs.has_unstored) return last_attempt_ + curve_interval;
  if (runs.active == 0 && study.room() == 0) return last_attempt_ + idle_interval;
  return last_attempt_ + heartbeat_;
}

Instant SearchPlan::next_change(const StudyState& study, const RunState& runs, Instant now) const {
  return std::min({next_commit(study, runs), is_stopping() ? never : deadline_,
                   now < start_after_ ? start_after_ : never});
}

bool SearchPlan::is_over(const StudyState& study, const RunState& runs) const {
  if (runs.active + runs.ended > 0) return false;
  // We wait for other workers' trials, to rerun them if their worker dies and to know the best.
  const bool is_full =
      study.room() == 0 && study.counts.running == 0 && study.next != NextStep::Kind::wait;
  const bool is_done =
      study.holds_back || runs.has_given_up || (is_full && !runs.is_undecided && !runs.has_excused);
  return is_stopping() || (is_done && !is_storage_down_);
}

}  // namespace inspan

#include "jobs/keeper/stall_policy.h"

#include <algorithm>

namespace inspan {

Clock::duration StallPolicy::sample_interval() const {
  Clock::duration interval = 30s;
  for (const Clock::duration limit : {warning_, timeout_}) {
    if (limit > 0s) interval = std::min(interval, limit / 10);
  }
  return std::max<Clock::duration>(interval, 200ms);
}

bool StallPolicy::wants_all_stacks(Instant now) const {
  return (warning_ > 0s || timeout_ > 0s) && now >= excused_until_ + sample_interval();
}

Clock::duration StallPolicy::stalled_for(Instant last_progress, Instant now) const {
  return now - std::max(last_progress, excused_until_);
}

StallPolicy::Action StallPolicy::judge(Clock::duration stalled) {
  if (timeout_ > 0s && stalled >= timeout_) return Action::end_job;
  const bool is_overdue = warning_ > 0s && stalled >= warning_;
  return !std::exchange(has_warned_, is_overdue) && is_overdue ? Action::warn : Action::none;
}

}  // namespace inspan

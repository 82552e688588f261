#pragma once

#include <cstdint>

#include "jobs/job/protocol.h"

namespace inspan {

// What --stall-warning and --stall-timeout make of a time without progress. The caller has the
// clock.
class StallPolicy {
 public:
  enum class Action : std::uint8_t { none, warn, end_job };

  StallPolicy(const Limits& limits, Instant now)
      : warning_(limits.stall_warning), timeout_(limits.stall), excused_until_(now) {}

  // For what the samples do not show: the job has printed, or was paused, at a prompt or joining.
  void excuse(Instant now) { excused_until_ = now; }

  // How far apart samples may be, so that the shorter limit gets ten.
  Clock::duration sample_interval() const;
  // Whether a report may soon be needed, and with it every process's stack.
  bool wants_all_stacks(Instant now) const;

  Clock::duration stalled_for(Instant last_progress, Instant now) const;
  // Warns once in each stall.
  Action judge(Clock::duration stalled);

 private:
  Clock::duration warning_;
  Clock::duration timeout_;
  Instant excused_until_;
  bool has_warned_ = false;
};

}  // namespace inspan

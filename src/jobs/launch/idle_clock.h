#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/units.h"

namespace inspan {

// What --idle-timeout makes of looks at a job's devices. The caller has the clock.
class IdleClock {
 public:
  enum class Action : std::uint8_t { none, warn, end_job };

  // A `limit` of zero is none.
  IdleClock(Clock::duration limit, Instant now) : limit_(limit), last_look_(now) {}

  // A GPU's load is that of the last second at most, so rarer looks would miss work.
  Clock::duration interval() const {
    return limit_ > 0s ? std::clamp<Clock::duration>(limit_ / 10, 100ms, 1s) : 1h;
  }
  Clock::duration idle_for() const { return idle_for_; }
  Clock::duration time_left() const { return limit_ - idle_for_; }

  // It warns once in each idle spell, and ends the job only after that.
  Action look(bool is_at_work, Instant now) {
    // Time without a look, as while the driver hangs, is no evidence.
    const auto elapsed = std::min<Clock::duration>(now - std::exchange(last_look_, now), 3s);
    idle_for_ = is_at_work ? 0s : idle_for_ + elapsed;
    const bool is_near = limit_ > 0s && time_left() <= std::min<Clock::duration>(limit_ / 2, 10min);
    if (!std::exchange(has_warned_, is_near)) return is_near ? Action::warn : Action::none;
    return is_near && time_left() <= 0s ? Action::end_job : Action::none;
  }

 private:
  Clock::duration limit_;
  Instant last_look_;
  Clock::duration idle_for_{};
  bool has_warned_ = false;
};

}  // namespace inspan

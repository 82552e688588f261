#pragma once

#include <algorithm>

#include "base/units.h"
#include "machine/os/fd.h"
#include "machine/os/poll_set.h"

namespace inspan {

// Tells a waiter when it is worth trying again: at once when a lease ends, and now and then for
// what makes no event, such as an outside process leaving a GPU.
class ReleaseWatch {
 public:
  explicit ReleaseWatch(Path folder) : folder_(std::move(folder)) {}

  void watch(PollSet& events) const;
  bool is_due();
  // One that `is_next` listens for leases that end. The others only look now and then.
  void attempt_failed(bool is_next);
  void retry_by(Instant time) { next_attempt_ = std::min(next_attempt_, time); }
  // Makes it due, with quick retries to follow.
  void reset();

 private:
  Path folder_;
  Fd inotify_;
  Clock::duration pause_ = 1ms;
  Instant next_attempt_;
};

}  // namespace inspan

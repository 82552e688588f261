#pragma once

#include <poll.h>

#include <vector>

#include "base/units.h"

namespace inspan {

// What one turn of an event loop waits for. Each part of the loop adds its own reasons to wake, and
// afterwards checks its own sources without blocking.
class PollSet {
 public:
  // Ignores a negative descriptor.
  void wake_on(int readable_fd);
  void wake_at(Instant time);

  // May return early, on a signal.
  void wait();

 private:
  std::vector<pollfd> fds_;
  Instant deadline_ = never;
};

// About `seconds` from now, on a whole second, so that one wake-up serves several periodic checks.
inline Instant whole_seconds_on(int seconds) {
  return std::chrono::floor<std::chrono::seconds>(Clock::now()) + (seconds * 1s);
}

}  // namespace inspan

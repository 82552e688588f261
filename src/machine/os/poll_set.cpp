#include "machine/os/poll_set.h"

#include <algorithm>

#include "base/error.h"

namespace inspan {

void PollSet::wake_on(int readable_fd) {
  if (readable_fd >= 0) fds_.push_back({.fd = readable_fd, .events = POLLIN});
}

void PollSet::wake_at(Instant time) {
  deadline_ = std::min(deadline_, time);
}

void PollSet::wait() {
  const auto left = std::clamp<Clock::duration>(deadline_ - Clock::now(), 0s, 1h);
  const timespec timeout{.tv_sec = left / 1s, .tv_nsec = left % 1s / 1ns};
  if (ppoll(fds_.data(), fds_.size(), &timeout, nullptr) < 0 && errno != EINTR) {
    throw_errno("wait for events");
  }
}

}  // namespace inspan

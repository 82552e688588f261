#include "machine/lease/release_watch.h"

#include <sys/inotify.h>

#include <algorithm>

#include "machine/os/host.h"

namespace inspan {

void ReleaseWatch::watch(PollSet& events) const {
  events.wake_on(inotify_.get());
  events.wake_at(next_attempt_);
}

bool ReleaseWatch::is_due() {
  if (inotify_ && !read_some(inotify_.get()).value_or("").empty()) reset();
  return Clock::now() >= next_attempt_;
}

void ReleaseWatch::reset() {
  pause_ = 1ms;
  next_attempt_ = {};
}

void ReleaseWatch::attempt_failed(bool is_next) {
  if (!is_next) {
    next_attempt_ = next_attempt_ == Instant() ? Clock::now() + 200ms : whole_seconds_on(4);
    return;
  }
  // Made only now, because closing one takes the kernel longer than a whole launch.
  if (!inotify_) inotify_ = Fd(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  // Added each time, in case the folder was made anew.
  const bool watching =
      inotify_add_watch(inotify_.get(), folder_.c_str(), IN_CLOSE_WRITE | IN_DELETE) >= 0;
  // Quick retries follow an event, since the kernel reports a dying holder's close just before it
  // drops the locks. The jitter parts two waiters that each grabbed half of what they need.
  next_attempt_ = Clock::now() + pause_ + 1us * (random_bits() % 1000);
  pause_ = std::min<Clock::duration>(pause_ * 4, watching ? 1s : 40ms);
}

}  // namespace inspan

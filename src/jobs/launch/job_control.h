#pragma once

#include <functional>

#include "base/error.h"
#include "jobs/job/protocol.h"
#include "machine/os/poll_set.h"
#include "machine/os/signals.h"

namespace inspan {

// Turns the launcher's signals into orders for its jobs. The first Ctrl-C, SIGTERM or SIGHUP asks
// them to end, a second Ctrl-C or SIGTERM kills them, and Ctrl-Z pauses them along with us.
// SIGUSR1 and SIGUSR2 are passed on.
class JobControl {
 public:
  void watch(PollSet& events) const { events.wake_on(signals_.fd()); }

  // Blocks while we are suspended.
  void dispatch(const std::function<void(const Order&)>& send_to_all, const Notify& notify);

  // The signal that first asked us to end, or 0.
  int stop_signal() const { return stop_signal_; }
  void forget_stop() { stop_signal_ = 0; }
  bool is_killing() const { return killing_; }
  // Whether `inspan first` has called since the last time.
  bool take_call() { return std::exchange(was_called_, false); }

 private:
  SignalQueue signals_{SIGINT,   SIGTERM, SIGHUP,  SIGQUIT, SIGTSTP,
                       SIGWINCH, SIGUSR1, SIGUSR2, SIGURG};
  int stop_signal_ = 0;
  Instant stopped_at_;
  bool killing_ = false;
  bool was_called_ = false;
};

}  // namespace inspan

#include "jobs/launch/job_control.h"

namespace inspan {

void JobControl::dispatch(const std::function<void(const Order&)>& send_to_all,
                          const Notify& notify) {
  while (const auto signal = signals_.next()) {
    if (signal->number == SIGURG) {
      was_called_ = true;
    } else if (signal->number == SIGWINCH) {
      send_to_all({.kind = Order::Kind::resize});
    } else if (signal->number == SIGUSR1 || signal->number == SIGUSR2) {
      send_to_all({.kind = Order::Kind::forward, .signal = signal->number});
    } else if (signal->number == SIGTSTP) {
      send_to_all({.kind = Order::Kind::pause});
      suspend_self();
      send_to_all({.kind = Order::Kind::resume});
    } else if (stop_signal_ == 0) {
      stop_signal_ = signal->number;
      stopped_at_ = Clock::now();
      send_to_all({.signal = signal->number, .from_terminal = signal->from_terminal});
      if (signal->number == SIGINT) notify("stopping; press Ctrl-C again to kill at once");
    } else if (signal->number != SIGHUP &&
               (signal->from_terminal || Clock::now() > stopped_at_ + 50ms)) {
      // A closing terminal and `timeout` both send their one request twice.
      killing_ = true;
      // A third Ctrl-C must not cut off the record of how the job ended.
      signals_.swallow_later(SIGINT);
      send_to_all({.kind = Order::Kind::kill});
    }
  }
}

}  // namespace inspan

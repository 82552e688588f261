#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "machine/os/fd.h"
#include "machine/os/poll_set.h"

namespace inspan {

// One thread for work that may never return, such as a call into a driver or onto a dead mount.
class WorkThread {
 public:
  WorkThread() = default;
  WorkThread(const WorkThread&) = delete;
  WorkThread& operator=(const WorkThread&) = delete;
  // Waits only a moment, and then abandons the work.
  ~WorkThread();

  void start(std::function<void()> work);
  bool is_busy() const { return thread_.joinable(); }
  Clock::duration busy_for() const { return is_busy() ? Clock::now() - started_ : 0s; }
  void watch(PollSet& events) const { events.wake_on(done_.get()); }
  // True once for each piece of work, when it has ended.
  bool finish(std::chrono::milliseconds patience = 0ms);

 private:
  std::thread thread_;
  Instant started_;
  Fd done_;
};

// Whether a thread was left running. Static destructors would then pull its libraries from under
// it.
bool has_abandoned_work();

// Work for a poll loop that must not wait. It has to own all that it uses, since it may outlive us.
template <typename Result>
class Background {
 public:
  // Only while it is not busy.
  template <typename Work>
  void start(Work work) {
    auto task = std::make_shared<std::packaged_task<Result()>>(std::move(work));
    result_ = task->get_future();
    thread_.start([task] { (*task)(); });
  }

  bool is_busy() const { return thread_.is_busy(); }
  Clock::duration busy_for() const { return thread_.busy_for(); }
  void watch(PollSet& events) const { thread_.watch(events); }
  // Has a value once for each `start`, or throws what the work threw.
  std::optional<Result> take(std::chrono::milliseconds patience = 0ms) {
    if (!thread_.finish(patience)) return std::nullopt;
    return result_.get();
  }

 private:
  std::future<Result> result_;
  WorkThread thread_;
};

// The CPU time of the calling thread so far.
Clock::duration thread_cpu_time();

}  // namespace inspan

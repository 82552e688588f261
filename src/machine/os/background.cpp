#include "machine/os/background.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <ctime>

namespace inspan {
namespace {

std::atomic<bool> abandoned = false;

}  // namespace

WorkThread::~WorkThread() {
  if (!is_busy() || finish(busy_for() > 1s ? 0ms : 100ms)) return;
  abandoned = true;
  thread_.detach();
}

void WorkThread::start(std::function<void()> work) {
  Pipe pipe = make_pipe();
  started_ = Clock::now();
  // A byte rather than a close, since a fork may hold the pipe too.
  thread_ = std::thread([work = std::move(work), done = std::move(pipe.write)] {
    work();
    write_all(done.get(), ".");
  });
  done_ = std::move(pipe.read);
}

bool WorkThread::finish(std::chrono::milliseconds patience) {
  pollfd done{.fd = done_.get(), .events = POLLIN};
  if (!is_busy() || TEMP_FAILURE_RETRY(poll(&done, 1, static_cast<int>(patience.count()))) <= 0) {
    return false;
  }
  thread_.join();
  done_.close();
  return true;
}

bool has_abandoned_work() {
  return abandoned;
}

Clock::duration thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (time.tv_sec * 1s) + (time.tv_nsec * 1ns);
}

}  // namespace inspan

#include "jobs/keeper/output_queue.h"

#include <unistd.h>

#include <csignal>

namespace inspan {
namespace {

constexpr std::size_t capacity = 512 * kibibyte;
// What an entry costs beyond its text, so that one-byte writes are bounded too.
constexpr std::size_t entry_overhead = 64;

}  // namespace

OutputQueue::~OutputQueue() {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  changed_.notify_one();
  if (writer_.joinable()) writer_.join();
}

void OutputQueue::push(int fd, std::string bytes) {
  if (bytes.empty()) return;
  if (!writer_.joinable()) writer_ = std::thread([this] { write_until_closed(); });
  {
    const std::scoped_lock lock(mutex_);
    pending_bytes_ += bytes.size() + entry_overhead;
    pending_.emplace_back(fd, std::move(bytes));
  }
  changed_.notify_one();
}

bool OutputQueue::has_room(PollSet& events) {
  const std::scoped_lock lock(mutex_);
  if (pending_bytes_ < capacity) return true;
  read_some(wakeup_.read.get());
  wakeup_wanted_ = true;
  events.wake_on(wakeup_.read.get());
  return false;
}

int OutputQueue::take_error() {
  const std::scoped_lock lock(mutex_);
  return first_error_ != 0 && !std::exchange(error_taken_, true) ? first_error_ : 0;
}

bool OutputQueue::wait_until_written(Clock::duration time) {
  std::unique_lock lock(mutex_);
  return emptied_.wait_for(lock, time, [&] { return pending_bytes_ == 0; });
}

void OutputQueue::write_logs_now() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [fd, bytes] : std::exchange(pending_, {})) {
    if (fd > STDERR_FILENO) write_all(fd, bytes);
  }
}

void OutputQueue::write_until_closed() {
  // The keeper is never in the foreground, and a terminal may be set to stop such writers.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTTOU);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return closed_ || !pending_.empty(); });
    if (pending_.empty()) return;
    const auto [fd, bytes] = std::move(pending_.front());
    pending_.pop_front();
    lock.unlock();
    const int error = write_all(fd, bytes) ? 0 : errno;
    lock.lock();
    if (first_error_ == 0) first_error_ = error;
    pending_bytes_ -= bytes.size() + entry_overhead;
    if (pending_bytes_ == 0) emptied_.notify_one();
    if (wakeup_wanted_ && pending_bytes_ < capacity / 2) {
      wakeup_wanted_ = false;
      write_all(wakeup_.write.get(), "!");
    }
  }
}

}  // namespace inspan

#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

#include "machine/os/fd.h"
#include "machine/os/poll_set.h"

namespace inspan {

// Writes from a thread of its own, so that a stopped terminal or a slow disk never keeps the keeper
// from noticing a failure. What cannot be written is dropped.
class OutputQueue {
 public:
  OutputQueue() : wakeup_(make_pipe()) {}
  OutputQueue(const OutputQueue&) = delete;
  OutputQueue& operator=(const OutputQueue&) = delete;
  // Blocks until all is written.
  ~OutputQueue();

  // Never blocks. To bound memory, callers stop reading their sources while there is no room.
  void push(int fd, std::string bytes);
  // If there is none, `events` will wake when there is.
  bool has_room(PollSet& events);
  // The errno of the first write that failed, once, and otherwise 0.
  int take_error();
  // Whether all is written, after waiting for that up to `time`.
  bool wait_until_written(Clock::duration time);
  // For a process that is about to exit although the writer is stuck on a standard stream.
  void write_logs_now();

 private:
  void write_until_closed();

  Pipe wakeup_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable emptied_;
  std::deque<std::pair<int, std::string>> pending_;
  std::size_t pending_bytes_ = 0;
  bool wakeup_wanted_ = false;
  bool closed_ = false;
  int first_error_ = 0;
  bool error_taken_ = false;
  std::thread writer_;
};

}  // namespace inspan

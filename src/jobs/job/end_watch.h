#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "jobs/job/job_record.h"
#include "machine/os/background.h"

namespace inspan {

// Waits for jobs to end. It sleeps on the lock of the oldest, and looks at the next few now and
// then.
class EndWatch {
 public:
  EndWatch(Path jobs, std::span<const std::int64_t> ids)
      : jobs_(std::move(jobs)), left_(ids.begin(), ids.end()) {}

  bool is_over() const { return left_.empty(); }
  void watch(PollSet& events) const;
  // Those that it has found ended since the last call. One whose record is gone counts as killed.
  std::vector<JobRecord> poll();
  // Blocks until the last has ended, and gives them all.
  std::vector<JobRecord> wait_for_all();

 private:
  Path jobs_;
  std::deque<std::int64_t> left_;
  Background<bool> lock_wait_;
  Instant start_ = Clock::now();
  Instant next_look_;
};

std::vector<std::int64_t> ids_of(std::span<const JobRecord> jobs);

}  // namespace inspan

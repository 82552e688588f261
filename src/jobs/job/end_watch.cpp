#include "jobs/job/end_watch.h"

#include <fcntl.h>

#include <algorithm>
#include <system_error>

#include "machine/os/file_lock.h"

namespace inspan {

void EndWatch::watch(PollSet& events) const {
  lock_wait_.watch(events);
  events.wake_at(next_look_);
}

std::vector<JobRecord> EndWatch::poll() {
  const Instant now = Clock::now();
  const bool is_due = now >= next_look_;
  if (!lock_wait_.take() && !is_due) return {};
  std::vector<JobRecord> ended;
  // Those further back have hardly started.
  std::size_t to_pass = is_due ? 32 : 1;
  bool is_first_here = false;
  for (auto id = left_.begin(); id != left_.end() && to_pass > 0;) {
    auto record = find_job(jobs_, *id).value_or(JobRecord{.id = *id, .state = "killed"});
    if (record.is_under_way()) {
      is_first_here = is_first_here || (id == left_.begin() && record.alive);
      --to_pass;
      ++id;
    } else {
      ended.push_back(std::move(record));
      id = left_.erase(id);
    }
  }
  // The lock tells all there is to know of a single job on this host.
  const auto pause =
      left_.size() == 1 && is_first_here && lock_wait_.is_busy() ? 30s : (now - start_) / 5;
  if (is_due) next_look_ = now + std::clamp<Clock::duration>(pause, 100ms, 30s);
  if (!is_first_here || lock_wait_.is_busy()) return ended;
  try {
    lock_wait_.start([lock = jobs_ / std::to_string(left_.front()) / job_lock_file] {
      const Fd file(open(lock.c_str(), O_RDONLY | O_CLOEXEC));
      wait_until_unlocked(file);
      return true;
    });
  } catch (const std::system_error&) {
    return ended;  // with no thread to be had, the looks have to do
  }
  return ended;
}

std::vector<JobRecord> EndWatch::wait_for_all() {
  std::vector<JobRecord> all;
  for (;;) {
    std::ranges::move(poll(), std::back_inserter(all));
    if (is_over()) break;
    PollSet events;
    watch(events);
    events.wait();
  }
  std::ranges::sort(all, {}, &JobRecord::id);
  return all;
}

std::vector<std::int64_t> ids_of(std::span<const JobRecord> jobs) {
  std::vector<std::int64_t> ids;
  for (const auto& job : jobs) ids.push_back(job.id);
  return ids;
}

}  // namespace inspan

#include "jobs/keeper/stall_watch.h"

#include <unistd.h>

#include <algorithm>

#include "machine/os/proc.h"

namespace inspan {

StallWatch::StallWatch(Clock::duration window, bool has_peers)
    : has_peers_(has_peers), interval_(std::clamp<Clock::duration>(window / 10, 200ms, 30s)) {
  saw_progress();
}

void StallWatch::saw_progress() {
  last_progress_ = Clock::now();
  next_look_ = last_progress_ + interval_;
  samples_.clear();
  readers_.clear();
}

std::optional<Clock::duration> StallWatch::look_if_due(const std::map<pid_t, int>& ranks) {
  const Instant now = Clock::now();
  if (now < next_look_) return std::nullopt;
  std::map<pid_t, int> rank_of = ranks;
  std::vector<ProcessSample> samples;
  for (const pid_t pid : descendants_of(getpid())) {
    const auto stat = read_process_stat(pid);
    if (!stat || stat->state == 'Z') continue;
    if (rank_of.contains(stat->parent)) rank_of.emplace(pid, rank_of[stat->parent]);
    const bool stopped = stat->state == 'T';
    samples.push_back(
        {.pid = pid,
         .stopped = stopped,
         .has_peers = has_peers_,
         .cpu_time = stat->cpu_time,
         .io_bytes = main_thread_io(pid).value_or(0),
         .stack = stopped ? std::vector<Frame>()
                          : readers_[pid].collect_and_ask(pid, StackReader::Manner::insistent)});
    if (rank_of.contains(pid)) samples.back().rank = rank_of[pid];
  }
  std::erase_if(readers_, [&](const auto& entry) {
    return std::ranges::count(samples, entry.first, &ProcessSample::pid) == 0;
  });
  if (made_progress(samples_, samples, now - last_look_)) last_progress_ = now;
  samples_ = std::move(samples);
  last_look_ = now;
  next_look_ = now + interval_;
  return now - last_progress_;
}

}  // namespace inspan

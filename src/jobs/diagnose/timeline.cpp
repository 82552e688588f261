#include "jobs/diagnose/timeline.h"

#include <algorithm>

#include "jobs/diagnose/stall.h"

namespace inspan {

void Timeline::add(Sample sample) {
  constexpr std::size_t fewest_recent = 12;
  constexpr std::size_t most_old = 32;
  for (auto& process : sample.processes) process.stack = std::vector<Frame>();
  samples_.push_back(std::move(sample));
  const Seconds now = samples_.back().time;
  while (samples_.size() - old_ > fewest_recent && samples_[old_].time < now - window_) ++old_;
  note_progress();
  while (old_ > most_old) {
    // Gaps grow with age, so that the last minutes and the last days both keep a few samples.
    const auto crowding = [&](std::size_t i) {
      return (samples_[i + 1].time - samples_[i - 1].time) / (now - samples_[i].time);
    };
    std::size_t spare = 1;
    for (std::size_t i = 2; i < old_; ++i) {
      if (crowding(i) < crowding(spare)) spare = i;
    }
    // That the job was starting up to here must not be forgotten.
    for (const auto& process : samples_[spare].processes) {
      auto& later = samples_[spare + 1].processes;
      const auto same = std::ranges::find(later, process.pid, &ProcessReading::pid);
      if (same != later.end() && spare + 1 < old_)
        same->loads_code = same->loads_code || process.loads_code;
    }
    samples_.erase(samples_.begin() + static_cast<std::ptrdiff_t>(spare));
    --old_;
  }
}

void Timeline::note_progress() {
  const auto recent = std::span(samples_).subspan(old_);
  const std::size_t idle = samples_without_progress(recent, assign_roles(recent)).size();
  if (idle < recent.size())
    last_progress_ = std::max(last_progress_, recent[recent.size() - idle - 1].time);
}

Seconds Timeline::time_without_progress() const {
  return samples_.empty() ? 0s : samples_.back().time - last_progress_;
}

Clock::duration pause_after_look(Clock::duration age, Clock::duration cost) {
  // A young job is looked at often, so that it has an answer soon. After that, 0.2% of a core.
  const auto affordable = std::clamp<Clock::duration>(500 * cost, 2s, 30s);
  return std::clamp<Clock::duration>(age / 10, 250ms, affordable);
}

}  // namespace inspan

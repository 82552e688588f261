#include "jobs/launch/gpu_feed.h"

#include <algorithm>

#include "jobs/diagnose/timeline.h"
#include "machine/os/proc.h"

namespace inspan {

GpuFeed::GpuFeed(const Job& job, GpuReader& reader, Clock::duration longest_pause)
    : job_(job),
      reader_(reader),
      longest_pause_(longest_pause),
      share_(job.claim()->lease().share()),
      next_look_(reader.has_gpus() ? start_ + 200ms : never) {}

void GpuFeed::watch(PollSet& events) const {
  if (job_.holds_devices()) events.wake_at(next_look_);
}

std::optional<std::vector<GpuReading>> GpuFeed::poll() {
  const Instant now = Clock::now();
  const auto leased = indices_of(job_.devices());
  if (now >= next_look_ && job_.holds_devices()) {
    next_look_ = never;
    asked_at_ = now;
    // No job has opened a GPU in its first second.
    reader_.ask(leased, now > start_ + 1s ? descendants_of(job_.keeper()) : std::vector<pid_t>());
  }
  const GpuReader::Look& look = reader_.last();
  if (look.started < asked_at_) return std::nullopt;
  const auto pause = std::min(pause_after_look(now - start_, look.cost), longest_pause_);
  next_look_ = now + pause;
  auto gpus = look.gpus;
  for (auto& gpu : gpus) {
    if (std::ranges::count(leased, gpu.index) > 0) {
      gpu.leased_by = LeasedBy::own;
      gpu.share = share_;
    } else {
      gpu.sensors = {};
    }
  }
  const auto waited = now - std::exchange(asked_at_, never);
  job_.send(GpuUpdate{.gpus = gpus, .lasts = (2 * (pause + waited)) + 2s});
  return gpus;
}

}  // namespace inspan

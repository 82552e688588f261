#include "job/gpu_feed.h"

#include <algorithm>

#include "diagnose/timeline.h"

namespace inspan {

GpuFeed::GpuFeed(const Job& job, const Machine& machine)
    : job_(job),
      machine_(machine),
      next_look_(machine.kind() == DeviceKind::gpu ? start_ + 200ms : never) {}

void GpuFeed::watch(PollSet& events) const {
  reader_.watch(events);
  if (!reader_.is_busy() && job_.holds_devices()) events.wake_at(next_look_);
}

std::optional<std::vector<GpuReading>> GpuFeed::poll() {
  const Instant now = Clock::now();
  if (auto look = reader_.take()) {
    const auto pause = pause_after_look(now - start_, look->cost);
    next_look_ = now + pause;
    job_.send(GpuNews{.gpus = look->gpus, .lasts = (2 * pause) + 2s});
    return std::move(look->gpus);
  }
  if (reader_.is_busy() || now < next_look_ || !job_.holds_devices()) return std::nullopt;
  const auto read = [machine = machine_, leased = indices_of(job_.devices())] {
    Look look;
    for (const auto& device : machine.devices()) {
      GpuReading& gpu =
          look.gpus.emplace_back(device.index, Claim::none, machine.occupancy(device));
      if (std::ranges::count(leased, device.index) > 0) gpu.claim = Claim::own;
      if (gpu.claim == Claim::own) gpu.sensors = machine.sensors(device, SensorSet::for_training);
    }
    look.cost = thread_cpu_time();
    return look;
  };
  try {
    reader_.start(read);
  } catch (const std::exception&) {
    // Such as for lack of threads or descriptors. Watching a job must never end it.
    next_look_ = now + 10s;
  }
  return std::nullopt;
}

}  // namespace inspan

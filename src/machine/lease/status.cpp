#include "machine/lease/status.h"

#include <algorithm>

#include "machine/lease/lease_activity.h"

namespace inspan {

namespace {

std::optional<WallTime> idle_since(const DeviceState& state, const Sensors& sensors,
                                   const LeaseFolder& folder) {
  // Its holders may not have looked lately.
  if (sensors.utilization_percent > 0U) return std::nullopt;
  std::optional<WallTime> latest;
  for (const LeaseRecord* lease : state.leases()) {
    const IdleTimes times = read_idle_times(folder, lease->id, lease->owner);
    if (!times.contains(state.device.uuid)) return std::nullopt;
    latest = std::max(latest, std::optional(std::max(times.at(state.device.uuid), lease->since)));
  }
  return latest;
}

}  // namespace

Status read_status(const Readings& readings, const LeaseFolder& folder,
                   std::span<const Ticket> queue) {
  Status status{.kind = readings.kind, .driver_version = readings.driver_version};
  for (auto reading = readings.devices.begin(); auto& state : survey(readings, folder)) {
    const auto idle = idle_since(state, reading->sensors, folder);
    status.devices.push_back({std::move(state), reading++->sensors, idle});
  }
  for (const auto& ticket : queue) {
    const auto is_wanted = [&](const DeviceReading& reading) {
      return std::ranges::count(ticket.pool, reading.device.uuid) > 0;
    };
    if (std::ranges::any_of(readings.devices, is_wanted)) status.queue.push_back(ticket);
  }
  return status;
}

}  // namespace inspan

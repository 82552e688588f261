#include "machine/lease/status.h"

#include <algorithm>

namespace inspan {

Status read_status(const Readings& readings, const LeaseFolder& folder) {
  Status status{.kind = readings.kind, .driver_version = readings.driver_version};
  for (auto reading = readings.devices.begin(); auto& state : survey(readings, folder)) {
    status.devices.push_back({std::move(state), reading++->sensors});
  }
  for (const auto& ticket : read_queue(folder)) {
    const auto is_wanted = [&](const DeviceReading& reading) {
      return std::ranges::count(ticket.pool, reading.device.uuid) > 0;
    };
    if (std::ranges::any_of(readings.devices, is_wanted)) status.queue.push_back(ticket);
  }
  return status;
}

}  // namespace inspan

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/lease/device_state.h"
#include "machine/lease/ticket.h"

namespace inspan {

struct DeviceStatus {
  DeviceState state;
  Sensors sensors;
  std::optional<WallTime> idle_since;  // if it is held, and its holders have seen it run nothing
};

// The devices, who holds them, and who waits for them.
struct Status {
  DeviceKind kind = DeviceKind::gpu;
  std::optional<std::string> driver_version;
  std::vector<DeviceStatus> devices;
  std::vector<Ticket> queue;
};

// Of `queue`, it keeps those who wait for these devices.
Status read_status(const Readings& readings, const LeaseFolder& folder,
                   std::span<const Ticket> queue);

}  // namespace inspan

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lease/device_state.h"
#include "lease/ticket.h"

namespace inspan {

struct DeviceStatus {
  DeviceState state;
  Sensors sensors;
};

struct Status {
  DeviceKind kind = DeviceKind::gpu;
  std::optional<std::string> driver_version;
  std::vector<DeviceStatus> devices;
  std::vector<Ticket> queue;
};

// A `width` of 0 cuts nothing.
std::string status_table(const Status& status, std::size_t width);

// gpustat's keys and units, and ours beside them.
std::string status_json(const Status& status);

}  // namespace inspan

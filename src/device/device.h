#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"

namespace inspan {

enum class DeviceKind : std::uint8_t { gpu, cpu };

// The facts about a device that do not change.
struct Device {
  int index = 0;     // as nvidia-smi counts; for a CPU device, the number of its core
  std::string uuid;  // empty for a GPU that the driver cannot open
  std::string name;
  std::string problem;  // why it can never be leased; empty for a sound device
  std::optional<Bytes> memory;
  bool hidden = false;  // we may not open it, so CUDA leaves it out when it counts
};

struct GpuProcess {
  pid_t pid = 0;
  std::optional<Bytes> memory;
  bool computes = false;  // as opposed to only drawing, like Xorg
};

// Who is on a device now. Any reading may be absent.
struct Occupancy {
  std::string problem;  // set when the GPU has been lost
  std::optional<Bytes> memory_used;
  std::optional<Bytes> memory_total;
  std::optional<std::vector<GpuProcess>> processes;
};

struct Sensors {
  std::optional<unsigned> celsius;
  std::optional<unsigned> fan_percent;
  std::optional<unsigned> utilization_percent;
  std::optional<unsigned> encoder_percent;
  std::optional<unsigned> decoder_percent;
  std::optional<unsigned> power_watts;
  std::optional<unsigned> power_limit_watts;
};

// Why a device that nobody leases is still not free, or nothing if it is.
std::optional<std::string> why_busy(const Occupancy& occupancy);

// "GPU" or "CPU device".
std::string_view noun_for(DeviceKind kind);

std::vector<int> indices_of(std::span<const Device> devices);

// "0,1".
std::string index_list(std::span<const Device> devices);

}  // namespace inspan

#pragma once

#include <sys/types.h>

#include <compare>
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

// Why a GPU runs below its clock.
enum class Throttle : std::uint8_t { none, power, heat, hardware };

std::string_view to_string(Throttle throttle);

struct Sensors {
  std::optional<unsigned> celsius;
  std::optional<unsigned> fan_percent;
  std::optional<unsigned> utilization_percent;
  std::optional<unsigned> encoder_percent;
  std::optional<unsigned> decoder_percent;
  std::optional<unsigned> power_watts;
  std::optional<unsigned> power_limit_watts;
  std::optional<Throttle> throttle;
  std::optional<unsigned> clock_percent;  // of its highest; read only while something holds it down
};

// Fans and video engines are slow to read, and only `status` shows them.
enum class SensorSet : std::uint8_t { for_training, all };

// What CUDA programs a GPU can run, or a driver. "12.4" is {12, 4}.
struct Version {
  int major = 0;
  int minor = 0;

  auto operator<=>(const Version&) const = default;
};

// Why a device that nobody leases is still not free, or nothing if it is.
std::optional<std::string> why_busy(const Occupancy& occupancy);

// "GPU" or "CPU device".
std::string_view noun_for(DeviceKind kind);

std::vector<int> indices_of(std::span<const Device> devices);

// "0,1".
std::string index_list(std::span<const Device> devices);

inline constexpr std::string_view core_uuid_prefix = "CPU-";

inline bool is_core(std::string_view uuid) {
  return uuid.starts_with(core_uuid_prefix);
}

}  // namespace inspan

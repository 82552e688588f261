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

// How many processes may compute on a GPU at once. An administrator sets it with nvidia-smi -c.
enum class ComputeMode : std::uint8_t { shared, exclusive_process, prohibited };

// The facts about a device that hardly ever change.
struct Device {
  int index = 0;     // as nvidia-smi counts; for a CPU device, the number of its core
  std::string uuid;  // empty for a GPU that the driver cannot open
  std::string name;
  std::string problem;  // why it can never be leased; empty for a sound device
  std::optional<Bytes> memory;
  bool hidden = false;  // we may not open it, so CUDA leaves it out when it counts
  ComputeMode mode = ComputeMode::shared;
};

struct GpuProcess {
  pid_t pid = 0;
  std::optional<Bytes> memory;
  bool computes = false;  // false for a part of the desktop, and for the MPS server
};

// Who is on a device now. Any reading may be absent.
struct Occupancy {
  std::string problem;  // set when the GPU has been lost
  std::optional<Bytes> memory_used;
  std::optional<Bytes> memory_total;
  std::optional<std::vector<GpuProcess>> processes;
  ComputeMode mode = ComputeMode::shared;
  bool includes_windows = false;  // under WSL2, Windows' own share is in `memory_used`
};

// How much of an Occupancy to read. Each question to a driver may be slow.
enum class Detail : std::uint8_t {
  problem,       // only whether the device is lost
  availability,  // what tells whether it is free
  all,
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
  std::optional<unsigned> memory_traffic_percent;  // of the time in which memory is read or written
};

// Fans and video engines are slow to read, and only `status` shows them.
enum class SensorSet : std::uint8_t { for_training, all };

// What CUDA programs a GPU can run, or a driver. "12.4" is {12, 4}.
struct Version {
  int major = 0;
  int minor = 0;

  auto operator<=>(const Version&) const = default;
};

// Why a device cannot be leased at all. Empty if it can.
std::string why_unavailable(const std::string& problem, ComputeMode mode);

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

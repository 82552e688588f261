#pragma once

#include <cstdint>

// The few NVML types and constants that we use, so that building needs no CUDA toolkit. A test
// compares them with NVIDIA's header.
namespace inspan::nvml {

using Handle = struct OpaqueDevice*;
using Status = int;

inline constexpr Status success = 0;
inline constexpr Status no_permission = 4;
inline constexpr Status insufficient_size = 7;
inline constexpr Status driver_not_loaded = 9;
inline constexpr Status gpu_is_lost = 15;
inline constexpr Status reset_required = 16;
inline constexpr Status blocked_by_os = 17;
inline constexpr Status version_mismatch = 18;
inline constexpr Status unknown_error = 999;

inline constexpr int gpu_temperature_sensor = 0;
inline constexpr int nvlink_capability = 2;
inline constexpr int peer_access_ok = 0;
inline constexpr int across_sockets = 50;
inline constexpr unsigned mig_enabled = 1;
inline constexpr int mode_prohibited = 2;
inline constexpr int mode_exclusive_process = 3;
inline constexpr std::uint64_t value_not_available = UINT64_MAX;

inline constexpr int sm_clock = 1;
inline constexpr std::uint64_t power_cap = 0x4;
inline constexpr std::uint64_t hardware_slowdown = 0x8 | 0x80;
inline constexpr std::uint64_t thermal_slowdown = 0x20 | 0x40;

struct MemoryV1 {
  std::uint64_t total;
  std::uint64_t free;
  std::uint64_t used;  // includes what the driver reserves
};

struct MemoryV2 {
  unsigned version = 0x02000028;
  std::uint64_t total = 0;
  std::uint64_t reserved = 0;
  std::uint64_t free = 0;
  std::uint64_t used = 0;
};

struct Utilization {
  unsigned gpu;
  unsigned memory;
};

struct Temperature {
  unsigned version = 0x0100000c;
  int sensor = gpu_temperature_sensor;
  int celsius = 0;
};

// Every later version of a process entry begins with these fields.
struct ProcessV1 {
  unsigned pid;
  std::uint64_t memory;
};

inline constexpr unsigned process_v2_size = 24;
// What `_v3` writes on early 535 drivers; on all others it writes `process_v2_size`.
inline constexpr unsigned process_535_size = 32;

}  // namespace inspan::nvml

#include "machine/device/device.h"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

namespace inspan {

std::string why_unavailable(const std::string& problem, ComputeMode mode) {
  if (!problem.empty() || mode != ComputeMode::prohibited) return problem;
  return "its compute mode is Prohibited";
}

std::optional<std::string> why_busy(const Occupancy& occupancy) {
  // More than the driver reserves for itself, and than a desktop holds.
  constexpr Bytes much_memory = gibibyte;
  Bytes unexplained = occupancy.includes_windows ? 0 : occupancy.memory_used.value_or(0);
  for (const auto& process : occupancy.processes.value_or(std::vector<GpuProcess>())) {
    if (process.computes) {
      const bool is_exclusive = occupancy.mode == ComputeMode::exclusive_process;
      return fmt::format("process {} computes on it{}", process.pid,
                         is_exclusive ? ", and exclusive-process mode allows no other" : "");
    }
    unexplained -= std::min(unexplained, process.memory.value_or(unexplained));
  }
  if (unexplained > much_memory) return "a process that we cannot see holds its memory";
  return std::nullopt;
}

std::string_view to_string(Throttle throttle) {
  constexpr std::array names{"none", "power", "heat", "hardware"};
  return names[static_cast<std::size_t>(throttle)];
}

std::string_view noun_for(DeviceKind kind) {
  return kind == DeviceKind::gpu ? "GPU" : "CPU device";
}

std::vector<int> indices_of(std::span<const Device> devices) {
  std::vector<int> indices;
  for (const auto& device : devices) indices.push_back(device.index);
  return indices;
}

std::string index_list(std::span<const Device> devices) {
  return fmt::to_string(fmt::join(indices_of(devices), ","));
}

}  // namespace inspan

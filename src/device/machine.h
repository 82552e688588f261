#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device/device.h"

namespace inspan {

class Nvml;

// The devices of this machine: its GPUs, or its cores where it has no NVIDIA driver.
class Machine {
 public:
  // Throws if a driver is installed but broken, unless `cpu` asks for cores anyway.
  static Machine detect(bool cpu);

  DeviceKind kind() const { return nvml_ ? DeviceKind::gpu : DeviceKind::cpu; }
  const std::vector<Device>& devices() const { return devices_; }
  // Notices GPUs that were lost, or came back, since `detect`.
  void rescan();
  std::size_t core_count() const { return core_count_; }
  std::optional<std::string> driver_version() const;

  // Both ask the driver anew. For a core they have no readings.
  Occupancy occupancy(const Device& device) const;
  Sensors sensors(const Device& device) const;
  // 0 over NVLink, and more with each PCIe switch, bridge or socket in between.
  int distance(const Device& a, const Device& b) const;

 private:
  std::shared_ptr<const Nvml> nvml_;
  std::vector<Device> devices_;
  std::size_t core_count_ = 0;
};

}  // namespace inspan

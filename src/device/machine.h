#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device/device.h"

namespace inspan {

class Nvml;

struct DeviceReading {
  Device device;
  Occupancy occupancy;
  Sensors sensors;
};

// Every device at one moment.
struct Readings {
  DeviceKind kind = DeviceKind::gpu;
  std::optional<std::string> driver_version;
  std::vector<DeviceReading> devices;
};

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

  // The newest CUDA that the driver runs.
  std::optional<Version> cuda_version() const;
  std::optional<Version> capability(const Device& device) const;

  // These ask the driver anew. For a core they have no readings.
  Occupancy occupancy(const Device& device) const;
  Sensors sensors(const Device& device, SensorSet set) const;
  Readings read(SensorSet set) const;
  // 0 over NVLink, and more with each PCIe switch, bridge or socket in between.
  int distance(const Device& a, const Device& b) const;

 private:
  std::shared_ptr<const Nvml> nvml_;
  std::vector<Device> devices_;
  std::size_t core_count_ = 0;
};

}  // namespace inspan

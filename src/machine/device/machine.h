#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "machine/device/driver.h"

namespace inspan {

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

// The devices of this machine: its GPUs, or its cores where it has no NVIDIA driver. It asks the
// driver about all devices at once, so that a slow driver costs no more with many than with one.
class Machine {
 public:
  // Opens no device yet. Throws if a driver is installed but broken, unless `cpu` asks for cores.
  explicit Machine(bool cpu);
  // The same, with every device open.
  static Machine detect(bool cpu);

  // Those that are open already stay as they are.
  void open(std::span<const int> indices);
  // Opens every device anew, to notice GPUs that were lost or came back.
  void rescan();

  const Driver& driver() const { return *driver_; }
  DeviceKind kind() const { return driver_->kind(); }
  // Of all devices, open or not.
  const std::vector<int>& indices() const { return indices_; }
  // The open ones, by index.
  const std::vector<Device>& devices() const { return devices_; }
  std::size_t core_count() const { return core_count_; }

  // Calls `work` for each number below `count`. Unless the driver has been quick, each call has a
  // thread of its own.
  void ask_at_once(std::size_t count, const std::function<void(std::size_t)>& work) const;
  Readings read(SensorSet set) const;
  // As the driver gives it, for two open devices. The first call asks about every pair.
  int distance(const Device& a, const Device& b) const;

 private:
  struct Distances;

  std::shared_ptr<const Driver> driver_;
  std::vector<int> indices_;
  std::vector<Device> devices_;
  std::size_t core_count_ = 0;
  // Shared by the copies of this machine.
  std::shared_ptr<Distances> distances_;
  std::shared_ptr<std::atomic<bool>> is_quick_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace inspan

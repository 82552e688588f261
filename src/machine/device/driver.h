#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "machine/device/device.h"
#include "machine/os/environment.h"

namespace inspan {

struct DriverVersions {
  std::optional<std::string> driver;
  std::optional<Version> cuda;  // the newest that the driver runs
};

// Inherited variables that hide some devices from this process.
struct Restriction {
  std::string setting;  // as the user typed it, for messages
  std::set<int> visible;
};

// One kind of device: how to read it, and how to show it to a job. Several threads call a driver at
// once, and any call may be slow or never return.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual DeviceKind kind() const = 0;
  // Of all devices, without opening any.
  virtual std::vector<int> indices() const = 0;
  // Opening initialises a GPU, which can take seconds. A failure is in the device's `problem`.
  virtual Device open(int index) const = 0;

  // A driver without these readings leaves them absent.
  virtual DriverVersions versions() const { return {}; }
  virtual std::optional<Version> capability(int /*index*/) const { return std::nullopt; }
  virtual Occupancy occupancy(int /*index*/, Detail /*detail*/) const { return {}; }
  virtual Sensors sensors(int /*index*/, SensorSet /*set*/) const { return {}; }
  // 0 over NVLink, and more with each PCIe switch, bridge or socket in between.
  virtual int distance(int /*a*/, int /*b*/) const { return 0; }
  // The devices that these processes may be using, as far as that shows without opening any.
  virtual std::vector<int> touched_by(std::span<const pid_t> /*processes*/) const { return {}; }

  // Whether the two calls below need every device to be open, and not only those of a pool.
  virtual bool needs_all_open(const Environment& /*inherited*/) const { return false; }
  // `all` has an entry for each device. One that is not open has only its index.
  virtual std::optional<Restriction> restriction(const Environment& inherited,
                                                 std::span<const Device> all) const = 0;
  // The variables that show a job exactly `chosen`. `open` are the open devices as they are now.
  virtual Environment variables_for(std::span<const Device> chosen,
                                    std::span<const Device> open) const = 0;
};

// Null where no NVIDIA driver is installed. Throws where one is installed but does not work.
std::shared_ptr<const Driver> load_nvidia_driver();

// Each usable core is a device.
std::shared_ptr<const Driver> core_driver();

}  // namespace inspan

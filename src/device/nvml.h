#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device/device.h"
#include "device/nvml_abi.h"

namespace inspan {

// NVIDIA's management library, loaded at run time. Any of its functions may be missing or fail.
class Nvml {
 public:
  // Null where no driver is installed. Throws where one is installed but does not work.
  static std::unique_ptr<Nvml> load();

  explicit Nvml(void* library);
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  std::optional<std::string> driver_version() const;
  // Includes those that are lost or cannot be opened, each with its problem.
  std::vector<Device> devices() const;
  Occupancy occupancy(int index) const;
  Sensors sensors(int index, SensorSet set) const;
  std::optional<Version> cuda_version() const;
  std::optional<Version> capability(int index) const;
  int distance(int a, int b) const;

 private:
  template <typename... Args>
  nvml::Status call(const std::string& name, Args... args) const;
  template <typename... Before>
  std::optional<std::string> read_text(const char* name, Before... before) const;

  std::string describe(nvml::Status status) const;
  nvml::Status open(int index, nvml::Handle& handle) const;
  nvml::Status read_memory(nvml::Handle handle, Occupancy& occupancy) const;
  nvml::Status read_processes(nvml::Handle handle, bool computing, Occupancy& occupancy) const;

  void read_throttle(nvml::Handle handle, Sensors& sensors) const;

  void* library_;  // never closed: the driver may leave threads running in it
};

}  // namespace inspan

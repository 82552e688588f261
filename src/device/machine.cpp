#include "device/machine.h"

#include <fmt/format.h>

#include "device/nvml.h"
#include "os/cores.h"

namespace inspan {

Machine Machine::detect(bool cpu) {
  Machine machine;
  const auto cores = usable_cores();
  machine.core_count_ = cores.size();
  if (!cpu) machine.nvml_ = Nvml::load();
  if (machine.nvml_) {
    machine.rescan();
    return machine;
  }
  for (const int core : cores) {
    machine.devices_.push_back(
        {.index = core, .uuid = fmt::format("{}{}", core_uuid_prefix, core), .name = "CPU core"});
  }
  return machine;
}

void Machine::rescan() {
  if (nvml_) devices_ = nvml_->devices();
}

std::optional<std::string> Machine::driver_version() const {
  return nvml_ ? nvml_->driver_version() : std::nullopt;
}

Occupancy Machine::occupancy(const Device& device) const {
  return nvml_ ? nvml_->occupancy(device.index) : Occupancy();
}

int Machine::distance(const Device& a, const Device& b) const {
  return nvml_ ? nvml_->distance(a.index, b.index) : 0;
}

Sensors Machine::sensors(const Device& device, SensorSet set) const {
  return nvml_ ? nvml_->sensors(device.index, set) : Sensors();
}

Readings Machine::read(SensorSet set) const {
  Readings readings{.kind = kind(), .driver_version = driver_version()};
  for (const auto& device : devices_) {
    readings.devices.push_back({device, occupancy(device), sensors(device, set)});
  }
  return readings;
}

std::optional<Version> Machine::cuda_version() const {
  return nvml_ ? nvml_->cuda_version() : std::nullopt;
}

std::optional<Version> Machine::capability(const Device& device) const {
  return nvml_ ? nvml_->capability(device.index) : std::nullopt;
}

}  // namespace inspan

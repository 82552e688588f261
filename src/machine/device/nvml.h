#pragma once

#include <dlfcn.h>

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "machine/device/device.h"
#include "machine/device/nvml_abi.h"

namespace inspan {

// NVIDIA's management library, loaded at run time. It hides how the library's functions differ
// between releases of the driver. Any of them may be missing or fail.
class Nvml {
 public:
  static constexpr nvml::Status missing_function = -1;

  // Null where no driver is installed. Throws where one is installed but does not work.
  static std::unique_ptr<Nvml> load();

  explicit Nvml(void* library);
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  template <typename... Args>
  nvml::Status call(const std::string& name, Args... args) const {
    void* function = dlsym(library_, name.c_str());
    if (function == nullptr) return missing_function;
    return reinterpret_cast<nvml::Status (*)(Args...)>(function)(args...);
  }

  template <typename... Before>
  std::optional<std::string> read_text(const char* name, Before... before) const {
    constexpr unsigned capacity = 96;
    std::array<char, capacity + 1> text{};
    if (call(name, before..., text.data(), capacity) != nvml::success) return std::nullopt;
    return text.data();
  }

  std::string describe(nvml::Status status) const;
  // Throws on failure.
  int count() const;
  // A handle is asked for only once.
  nvml::Status open(int index, nvml::Handle& handle) const;
  nvml::Status read_memory(nvml::Handle handle, Occupancy& occupancy) const;
  // `list` is "Compute", "Graphics" or "MPSCompute". The processes are appended to `found`.
  nvml::Status read_processes(nvml::Handle handle, std::string_view list,
                              std::vector<GpuProcess>& found) const;
  Sensors read_sensors(nvml::Handle handle, SensorSet set) const;

 private:
  void read_throttle(nvml::Handle handle, Sensors& sensors) const;

  void* library_;  // never closed: the driver may leave threads running in it
  mutable std::mutex mutex_;
  mutable std::map<int, nvml::Handle> handles_;
};

}  // namespace inspan

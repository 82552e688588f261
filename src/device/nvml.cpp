#include "device/nvml.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace inspan {
namespace {

constexpr nvml::Status missing_function = -1;
constexpr std::string_view use_cpu = "or pass --cpu to work without GPUs";

bool means_lost(nvml::Status status) {
  return status == nvml::gpu_is_lost || status == nvml::reset_required ||
         status == nvml::unknown_error;
}

void add_process(std::vector<GpuProcess>& processes, const nvml::ProcessV1& entry, bool computes) {
  const auto pid = static_cast<pid_t>(entry.pid);
  if (std::ranges::count(processes, pid, &GpuProcess::pid) > 0) return;
  processes.push_back({.pid = pid, .computes = computes});
  if (entry.memory != nvml::value_not_available) processes.back().memory = entry.memory;
}

}  // namespace

template <typename... Args>
nvml::Status Nvml::call(const std::string& name, Args... args) const {
  void* function = dlsym(library_, name.c_str());
  if (function == nullptr) return missing_function;
  return reinterpret_cast<nvml::Status (*)(Args...)>(function)(args...);
}

template <typename... Before>
std::optional<std::string> Nvml::read_text(const char* name, Before... before) const {
  constexpr unsigned capacity = 96;
  std::array<char, capacity + 1> text{};
  if (call(name, before..., text.data(), capacity) != nvml::success) return std::nullopt;
  return text.data();
}

std::unique_ptr<Nvml> Nvml::load() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (library != nullptr) return std::make_unique<Nvml>(library);
  const std::string reason = dlerror();
  const bool absent = reason.starts_with("libnvidia-ml.so.1: cannot open shared object file") &&
                      contains(reason, errno_text(ENOENT));
  // A container without GPUs sees its host's /proc/driver/nvidia, but not this node.
  if (absent && access("/dev/nvidiactl", F_OK) != 0) return nullptr;
  throw Error("the NVIDIA driver's library cannot be loaded: {}\nrepair the driver, {}", reason,
              use_cpu);
}

Nvml::Nvml(void* library) : library_(library) {
  const nvml::Status status = call("nvmlInit_v2");
  if (status == nvml::success) return;
  const bool stale = status == nvml::version_mismatch;
  throw Error("the NVIDIA driver is installed but does not work: {}\n{}, {}", describe(status),
              stale ? "reboot to finish the driver's update" : "check it with nvidia-smi", use_cpu);
}

Nvml::~Nvml() {
  call("nvmlShutdown");
}

std::string Nvml::describe(nvml::Status status) const {
  switch (status) {
    case missing_function:
      return "its library lacks a function that we need";
    case nvml::no_permission:
      return "no permission to open it";
    case nvml::driver_not_loaded:
      return "the kernel driver is not loaded";
    case nvml::gpu_is_lost:
      return "the GPU is lost";
    case nvml::reset_required:
      return "the GPU is lost until it is reset";
    case nvml::blocked_by_os:
      return "the operating system blocks it";
    case nvml::version_mismatch:
      return "driver/library version mismatch";
    case nvml::unknown_error:
      return "unknown error, as for a lost GPU";
    default:
      void* function = dlsym(library_, "nvmlErrorString");
      const auto to_text = reinterpret_cast<const char* (*)(nvml::Status)>(function);
      return fmt::format("{} (NVML error {})", to_text != nullptr ? to_text(status) : "failed",
                         status);
  }
}

std::optional<std::string> Nvml::driver_version() const {
  return read_text("nvmlSystemGetDriverVersion");
}

nvml::Status Nvml::open(int index, nvml::Handle& handle) const {
  return call("nvmlDeviceGetHandleByIndex_v2", static_cast<unsigned>(index), &handle);
}

std::vector<Device> Nvml::devices() const {
  unsigned count = 0;
  if (const auto status = call("nvmlDeviceGetCount_v2", &count); status != nvml::success) {
    throw Error("the NVIDIA driver cannot count its GPUs: {}\ncheck it with nvidia-smi, {}",
                describe(status), use_cpu);
  }
  std::vector<Device> devices(count);
  for (int index = 0; auto& device : devices) {
    device.index = index++;
    nvml::Handle handle = nullptr;
    if (const auto status = open(device.index, handle); status != nvml::success) {
      device.problem = describe(status);
      device.hidden = status == nvml::no_permission || status == nvml::blocked_by_os;
      continue;
    }
    device.uuid = read_text("nvmlDeviceGetUUID", handle).value_or("");
    device.name = read_text("nvmlDeviceGetName", handle).value_or("");
    Occupancy memory;
    unsigned mig = 0;
    unsigned pending = 0;
    if (const auto status = read_memory(handle, memory); means_lost(status)) {
      device.problem = describe(status);
    } else if (device.uuid.empty()) {
      device.problem = "the GPU is lost: it has no UUID";
    } else if (call("nvmlDeviceGetMigMode", handle, &mig, &pending) == nvml::success &&
               mig == nvml::mig_enabled) {
      device.problem = "MIG is enabled, which is not supported";
    }
    device.memory = memory.memory_total;
  }
  return devices;
}

nvml::Status Nvml::read_memory(nvml::Handle handle, Occupancy& occupancy) const {
  const auto read = [&](const char* name, auto memory) {
    const nvml::Status status = call(name, handle, &memory);
    if (status == nvml::success) {
      occupancy.memory_used = memory.used;
      occupancy.memory_total = memory.total;
    }
    return status;
  };
  const auto status = read("nvmlDeviceGetMemoryInfo_v2", nvml::MemoryV2{});
  if (status == nvml::success || status == nvml::gpu_is_lost) return status;
  return read("nvmlDeviceGetMemoryInfo", nvml::MemoryV1{});
}

nvml::Status Nvml::read_processes(nvml::Handle handle, bool computing, Occupancy& occupancy) const {
  constexpr unsigned char untouched = 0xa5;
  const auto name =
      fmt::format("nvmlDeviceGet{}RunningProcesses", computing ? "Compute" : "Graphics");
  nvml::Status status = missing_function;
  for (const std::string_view version : {"_v3", "_v2", ""}) {
    std::vector<unsigned char> entries;
    unsigned count = 0;
    // The list can grow between two calls, so always ask for more than the last one named.
    for (int attempt = 0; attempt < 8; ++attempt) {
      count = std::min(count * 2, 1U << 16U) + 32;
      entries.assign(std::size_t{count} * nvml::process_535_size, untouched);
      status = call(name + std::string(version), handle, &count, entries.data());
      if (status != nvml::insufficient_size) break;
    }
    if (status == missing_function) continue;
    if (status != nvml::success) return status;

    count = std::min<std::size_t>(count, entries.size() / nvml::process_535_size);
    std::size_t stride = version.empty() ? sizeof(nvml::ProcessV1) : nvml::process_v2_size;
    const auto beyond = std::span(entries).subspan(count * stride);
    if (version == "_v3" && std::ranges::any_of(beyond, [](auto b) { return b != untouched; })) {
      stride = nvml::process_535_size;
    }
    auto processes = occupancy.processes.value_or(std::vector<GpuProcess>());
    for (std::size_t i = 0; i < count; ++i) {
      nvml::ProcessV1 entry{};
      std::memcpy(&entry, &entries[i * stride], sizeof entry);
      add_process(processes, entry, computing);
    }
    occupancy.processes = std::move(processes);
    break;
  }
  return status;
}

Occupancy Nvml::occupancy(int index) const {
  Occupancy occupancy;
  nvml::Handle handle = nullptr;
  if (const auto status = open(index, handle); status != nvml::success) {
    return {.problem = describe(status)};
  }
  for (const auto status :
       {read_memory(handle, occupancy), read_processes(handle, true, occupancy)}) {
    if (means_lost(status)) occupancy.problem = describe(status);
  }
  read_processes(handle, false, occupancy);
  return occupancy;
}

int Nvml::distance(int a, int b) const {
  nvml::Handle first = nullptr;
  nvml::Handle second = nullptr;
  int answer = 0;
  if (open(a, first) == nvml::success && open(b, second) == nvml::success) {
    if (call("nvmlDeviceGetP2PStatus", first, second, nvml::nvlink_capability, &answer) ==
            nvml::success &&
        answer == nvml::peer_access_ok) {
      return 0;
    }
    if (call("nvmlDeviceGetTopologyCommonAncestor", first, second, &answer) == nvml::success)
      return 1 + answer;
  }
  return 1 + nvml::across_sockets;
}

std::optional<Version> Nvml::cuda_version() const {
  int version = 0;
  if (call("nvmlSystemGetCudaDriverVersion_v2", &version) != nvml::success &&
      call("nvmlSystemGetCudaDriverVersion", &version) != nvml::success) {
    return std::nullopt;
  }
  return Version{.major = version / 1000, .minor = version % 1000 / 10};
}

std::optional<Version> Nvml::capability(int index) const {
  nvml::Handle handle = nullptr;
  Version version;
  if (open(index, handle) != nvml::success ||
      call("nvmlDeviceGetCudaComputeCapability", handle, &version.major, &version.minor) !=
          nvml::success) {
    return std::nullopt;
  }
  return version;
}

void Nvml::read_throttle(nvml::Handle handle, Sensors& sensors) const {
  std::uint64_t reasons = 0;
  if (call("nvmlDeviceGetCurrentClocksEventReasons", handle, &reasons) != nvml::success &&
      call("nvmlDeviceGetCurrentClocksThrottleReasons", handle, &reasons) != nvml::success) {
    return;
  }
  sensors.throttle = Throttle::none;
  if ((reasons & (nvml::power_cap | nvml::hardware_slowdown | nvml::thermal_slowdown)) == 0) return;
  unsigned clock = 0;
  unsigned highest = 0;
  if (call("nvmlDeviceGetClockInfo", handle, nvml::sm_clock, &clock) == nvml::success &&
      call("nvmlDeviceGetMaxClockInfo", handle, nvml::sm_clock, &highest) == nvml::success &&
      highest > 0) {
    sensors.clock_percent = 100 * clock / highest;
  }
  if ((reasons & nvml::thermal_slowdown) != 0) {
    sensors.throttle = Throttle::heat;
  } else if ((reasons & nvml::hardware_slowdown) != 0) {
    sensors.throttle = Throttle::hardware;
  } else if (sensors.clock_percent.value_or(0) < 80) {
    // Any GPU under full load touches its power cap, and gives up a little of its boost.
    sensors.throttle = Throttle::power;
  }
}

Sensors Nvml::sensors(int index, SensorSet set) const {
  nvml::Handle handle = nullptr;
  if (open(index, handle) != nvml::success) return {};
  const auto read = [&](const char* name, auto... after) -> std::optional<unsigned> {
    unsigned value = 0;
    if (call(name, handle, &value, after...) != nvml::success) return std::nullopt;
    return value;
  };
  const auto read_watts = [&](const char* name) {
    auto power = read(name);
    if (power) *power /= 1000;
    return power;
  };
  Sensors sensors{.power_watts = read_watts("nvmlDeviceGetPowerUsage"),
                  .power_limit_watts = read_watts("nvmlDeviceGetEnforcedPowerLimit")};
  if (set == SensorSet::all) {
    unsigned period = 0;
    sensors.fan_percent = read("nvmlDeviceGetFanSpeed");
    sensors.encoder_percent = read("nvmlDeviceGetEncoderUtilization", &period);
    sensors.decoder_percent = read("nvmlDeviceGetDecoderUtilization", &period);
  }
  read_throttle(handle, sensors);
  nvml::Utilization utilization{};
  if (call("nvmlDeviceGetUtilizationRates", handle, &utilization) == nvml::success) {
    sensors.utilization_percent = utilization.gpu;
  }
  nvml::Temperature temperature;
  unsigned celsius = 0;
  if (call("nvmlDeviceGetTemperatureV", handle, &temperature) == nvml::success) {
    sensors.celsius = static_cast<unsigned>(std::max(temperature.celsius, 0));
  } else if (call("nvmlDeviceGetTemperature", handle, nvml::gpu_temperature_sensor, &celsius) ==
             nvml::success) {
    sensors.celsius = celsius;
  }
  return sensors;
}

}  // namespace inspan

#include "machine/device/nvml.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace inspan {
namespace {

constexpr std::string_view use_cpu = "or pass --cpu to work without GPUs";

// In percent of the top clock. Any GPU under full load touches its power cap. At the default limit,
// a healthy consumer card runs at about three quarters of its top clock, and a T4 at under half.
unsigned lowest_healthy_clock(std::optional<bool> limit_is_lowered) {
  if (!limit_is_lowered) return 60;
  return *limit_is_lowered ? 80 : 30;
}

}  // namespace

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

int Nvml::count() const {
  unsigned count = 0;
  if (const auto status = call("nvmlDeviceGetCount_v2", &count); status != nvml::success) {
    throw Error("the NVIDIA driver cannot count its GPUs: {}\ncheck it with nvidia-smi, {}",
                describe(status), use_cpu);
  }
  return static_cast<int>(count);
}

nvml::Status Nvml::open(int index, nvml::Handle& handle) const {
  if (const std::scoped_lock lock(mutex_); handles_.contains(index)) {
    handle = handles_.at(index);
    return nvml::success;
  }
  const auto status = call("nvmlDeviceGetHandleByIndex_v2", static_cast<unsigned>(index), &handle);
  const std::scoped_lock lock(mutex_);
  if (status == nvml::success) handles_[index] = handle;
  return status;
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

nvml::Status Nvml::read_processes(nvml::Handle handle, std::string_view list,
                                  std::vector<GpuProcess>& found) const {
  constexpr unsigned char untouched = 0xa5;
  const auto name = fmt::format("nvmlDeviceGet{}RunningProcesses", list);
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
    for (std::size_t i = 0; i < count; ++i) {
      nvml::ProcessV1 entry{};
      std::memcpy(&entry, &entries[i * stride], sizeof entry);
      GpuProcess& process = found.emplace_back(static_cast<pid_t>(entry.pid));
      if (entry.memory != nvml::value_not_available) process.memory = entry.memory;
    }
    break;
  }
  return status;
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
  } else {
    unsigned milliwatts = 0;
    std::optional<bool> is_lowered;
    if (sensors.power_limit_watts &&
        call("nvmlDeviceGetPowerManagementDefaultLimit", handle, &milliwatts) == nvml::success)
      is_lowered = *sensors.power_limit_watts < milliwatts / 1000;
    if (sensors.clock_percent.value_or(0) < lowest_healthy_clock(is_lowered))
      sensors.throttle = Throttle::power;
  }
}

Sensors Nvml::read_sensors(nvml::Handle handle, SensorSet set) const {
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
    sensors.memory_traffic_percent = utilization.memory;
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

// A stand-in for libnvidia-ml.so.1, built against NVIDIA's header. Every call reads the machine
// from the JSON file that NVML_STANDIN names, so a test can change it while a program runs;
// tests/system/gpus.py writes that file. With LEGACY_DRIVER it has only the oldest symbols.

#include <sys/stat.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nlohmann/json.hpp>
#include <nvml.h>

namespace {

using Json = nlohmann::json;
constexpr unsigned long long mebibyte = 1ULL << 20U;

// A handle is the address of a GPU's slot.
std::array<char, 64> slots;

// Parses the file only when it has been replaced, so that benchmarks time the programs and not
// this.
std::shared_ptr<const Json> load() {
  static std::mutex mutex;
  static std::shared_ptr<const Json> parsed;
  static std::array<long, 4> version;
  const char* named = std::getenv("NVML_STANDIN");
  const char* path = named != nullptr ? named : "";
  const std::scoped_lock lock(mutex);
  struct stat now{};
  stat(path, &now);
  const std::array<long, 4> seen{static_cast<long>(now.st_ino), now.st_size, now.st_mtim.tv_sec,
                                 now.st_mtim.tv_nsec};
  if (std::exchange(version, seen) != seen || !parsed)
    parsed = std::make_shared<Json>(Json::parse(std::ifstream(path)));
  return parsed;
}

// Blocks for as long as the machine says that the driver hangs.
const Json& machine() {
  thread_local std::shared_ptr<const Json> held;
  while ((held = load())->value("hangs", false))
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  return *held;
}

// Once for each query.
void take_time() {
  std::this_thread::sleep_for(std::chrono::milliseconds(machine().value("query_ms", 0)));
}

// Appends a line to the file that "log" names.
void log_call(const char* what, unsigned index) {
  if (const auto file = machine().value("log", ""); !file.empty())
    std::ofstream(file, std::ios::app) << std::string(what) + " " + std::to_string(index) + "\n";
}

unsigned index_of(nvmlDevice_t device) {
  return reinterpret_cast<char*>(device) - slots.data();
}

// Passes one of a GPU's values to `use`. A null value is one that the GPU does not support.
template <typename Use>
nvmlReturn_t with(nvmlDevice_t device, const char* key, Use use) {
  take_time();
  log_call(key, index_of(device));
  const Json& gpu = machine()["gpus"][index_of(device)];
  if (const auto error = gpu.value("error", NVML_SUCCESS)) return error;
  if (!gpu.contains(key) || gpu[key].is_null()) return NVML_ERROR_NOT_SUPPORTED;
  // A copy, since `use` may look at the machine again.
  return use(Json(gpu[key]));
}

template <typename Value>
nvmlReturn_t read(nvmlDevice_t device, const char* key, Value* value) {
  return with(device, key, [&](const Json& stored) {
    *value = stored;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t copy_text(const std::string& text, char* buffer, unsigned capacity) {
  if (text.size() >= capacity) return NVML_ERROR_INSUFFICIENT_SIZE;
  std::memcpy(buffer, text.c_str(), text.size() + 1);
  return NVML_SUCCESS;
}

// A process is in the list "graphics" or "mps" if it has that key, and else in "compute".
template <typename Entry>
nvmlReturn_t list_processes(nvmlDevice_t device, std::string_view list, unsigned* count,
                            Entry* entries, std::size_t stride = sizeof(Entry)) {
  return with(device, "processes", [&](const Json& processes) {
    const unsigned capacity = std::exchange(*count, 0);
    // As if processes started after each answer that says how much room they need.
    static thread_local unsigned refusals = 0;
    if (refusals++ < machine().value("list_growths", 0U)) {
      *count = capacity + 1;
      return NVML_ERROR_INSUFFICIENT_SIZE;
    }
    refusals = 0;
    for (const Json& process : processes) {
      const int pid = process["pid"];
      // Like the driver, forget a process that has ended. A foreign one is in another namespace.
      const bool gone = !process.value("foreign", false) && kill(pid, 0) != 0 && errno == ESRCH;
      const char* own = process.value("graphics", false) ? "graphics"
                        : process.value("mps", false)    ? "mps"
                                                         : "compute";
      if (gone || own != list) continue;
      if (*count < capacity) {
        Entry entry{.pid = static_cast<unsigned>(pid), .usedGpuMemory = UINT64_MAX};
        if (!process["mib"].is_null()) entry.usedGpuMemory = process["mib"].get<int>() * mebibyte;
        char* slot = reinterpret_cast<char*>(entries) + (*count * stride);
        std::memset(slot, 0, stride);
        std::memcpy(slot, &entry, sizeof entry);
      }
      ++*count;
    }
    return *count > capacity ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
  });
}

}  // namespace

// The names and signatures are NVIDIA's.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

nvmlReturn_t nvmlInit_v2() {
  return machine().value("init_error", NVML_SUCCESS);
}

nvmlReturn_t nvmlInitWithFlags(unsigned /*flags*/) {
  return nvmlInit_v2();
}

nvmlReturn_t nvmlShutdown() {
  return NVML_SUCCESS;
}

const char* nvmlErrorString(nvmlReturn_t /*result*/) {
  return "Stand-in Error";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned length) {
  return copy_text(machine()["driver_version"], version, length);
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int* version) {
  *version = machine().value("cuda_version", 13'000);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int* major, int* minor) {
  return with(device, "capability", [&](const Json& capability) {
    *major = capability[0];
    *minor = capability[1];
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type,
                                    unsigned* megahertz) {
  return type == NVML_CLOCK_SM ? read(device, "clock", megahertz) : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type,
                                       unsigned* megahertz) {
  return type == NVML_CLOCK_SM ? read(device, "top_clock", megahertz) : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  take_time();
  *count = machine()["gpus"].size();
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  take_time();
  log_call("open", index);
  const Json& gpus = machine()["gpus"];
  if (index >= gpus.size()) return NVML_ERROR_INVALID_ARGUMENT;
  *device = reinterpret_cast<nvmlDevice_t>(&slots[index]);
  return gpus[index].value("open_error", NVML_SUCCESS);
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned* index) {
  *index = index_of(device);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned length) {
  return with(device, "name", [&](const Json& text) { return copy_text(text, name, length); });
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned length) {
  return with(device, "uuid", [&](const Json& text) { return copy_text(text, uuid, length); });
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t /*sensor*/,
                                      unsigned* celsius) {
  if (machine().value("drops_deprecated", false)) return NVML_ERROR_FUNCTION_NOT_FOUND;
  return read(device, "celsius", celsius);
}

nvmlReturn_t nvmlDeviceGetFanSpeed(nvmlDevice_t device, unsigned* percent) {
  return read(device, "fan", percent);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* utilization) {
  utilization->memory = machine()["gpus"][index_of(device)].value("memory_utilization", 1U);
  return read(device, "utilization", &utilization->gpu);
}

nvmlReturn_t nvmlDeviceGetEncoderUtilization(nvmlDevice_t device, unsigned* percent,
                                             unsigned* period) {
  *period = 1000;
  return read(device, "encoder", percent);
}

nvmlReturn_t nvmlDeviceGetDecoderUtilization(nvmlDevice_t device, unsigned* percent,
                                             unsigned* period) {
  *period = 1000;
  return read(device, "decoder", percent);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* milliwatts) {
  return read(device, "milliwatts", milliwatts);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned* milliwatts) {
  return read(device, "limit_milliwatts", milliwatts);
}

nvmlReturn_t nvmlDeviceGetPowerManagementDefaultLimit(nvmlDevice_t device, unsigned* milliwatts) {
  return read(device, "default_limit_milliwatts", milliwatts);
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t* mode) {
  return read(device, "compute_mode", mode);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  return with(device, "memory", [&](const Json& mib) {
    memory->total = mib["total"].get<int>() * mebibyte;
    memory->used = (mib["used"].get<int>() + mib["reserved"].get<int>()) * mebibyte;
    memory->free = memory->total - memory->used;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t first, nvmlDevice_t second,
                                                 nvmlGpuTopologyLevel_t* level) {
  return with(first, "switch", [&](const Json& own) {
    const bool shared = own == machine()["gpus"][index_of(second)].value("switch", Json());
    *level = shared ? NVML_TOPOLOGY_SINGLE : NVML_TOPOLOGY_SYSTEM;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t first, nvmlDevice_t second,
                                    nvmlGpuP2PCapsIndex_t capability, nvmlGpuP2PStatus_t* status) {
  return with(first, "nvlink", [&](const Json& peer) {
    const bool linked = capability == NVML_P2P_CAPS_INDEX_NVLINK && peer == index_of(second);
    *status = linked ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED;
    return NVML_SUCCESS;
  });
}

#ifdef LEGACY_DRIVER

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long* reasons) {
  return read(device, "clock_reasons", reasons);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned* count,
                                                  nvmlProcessInfo_v1_t* entries) {
  return list_processes(device, "compute", count, entries);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses(nvmlDevice_t device, unsigned* count,
                                                   nvmlProcessInfo_v1_t* entries) {
  return list_processes(device, "graphics", count, entries);
}

#else

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_t* entries) {
  return list_processes(device, "compute", count, entries,
                        machine().value("entry_size", sizeof *entries));
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                      nvmlProcessInfo_t* entries) {
  return list_processes(device, "graphics", count, entries,
                        machine().value("entry_size", sizeof *entries));
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                        nvmlProcessInfo_t* entries) {
  return list_processes(device, "mps", count, entries,
                        machine().value("entry_size", sizeof *entries));
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return with(device, "memory", [&](const Json& mib) {
    memory->total = mib["total"].get<int>() * mebibyte;
    memory->reserved = mib["reserved"].get<int>() * mebibyte;
    memory->used = mib["used"].get<int>() * mebibyte;
    memory->free = memory->total - memory->reserved - memory->used;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t* temperature) {
  if (temperature->version != nvmlTemperature_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return read(device, "celsius", &temperature->temperature);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long* reasons) {
  return read(device, "clock_reasons", reasons);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* current, unsigned* pending) {
  *pending = NVML_DEVICE_MIG_DISABLE;
  return read(device, "mig", current);
}

#endif
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

#include <cstddef>

#include <fmt/format.h>
#include <nvml.h>

#include "machine/device/kernel_gpus.h"
#include "machine/device/nvml_abi.h"
#include "machine/device/visibility.h"
#include "support.h"

namespace inspan {
namespace {

std::vector<Device> four_gpus() {
  return {{0, "GPU-aa11"}, {1, "GPU-aa22"}, {2, "GPU-bb33"}, {3, "GPU-cc44"}};
}

std::string seen(const std::vector<Device>& all, std::string_view value) {
  return index_list(visible_gpus(all, value));
}

TEST(NvmlAbi, StructuresMatchNvidiasHeader) {
  EXPECT_EQ(sizeof(nvml::MemoryV1), sizeof(nvmlMemory_t));
  EXPECT_EQ(offsetof(nvml::MemoryV1, used), offsetof(nvmlMemory_t, used));
  EXPECT_EQ(sizeof(nvml::MemoryV2), sizeof(nvmlMemory_v2_t));
  EXPECT_EQ(offsetof(nvml::MemoryV2, total), offsetof(nvmlMemory_v2_t, total));
  EXPECT_EQ(offsetof(nvml::MemoryV2, used), offsetof(nvmlMemory_v2_t, used));
  EXPECT_EQ(nvml::MemoryV2().version, nvmlMemory_v2);
  EXPECT_EQ(sizeof(nvml::Utilization), sizeof(nvmlUtilization_t));
  EXPECT_EQ(offsetof(nvml::Temperature, celsius), offsetof(nvmlTemperature_t, temperature));
  EXPECT_EQ(nvml::Temperature().version, nvmlTemperature_v1);
  EXPECT_EQ(sizeof(nvml::ProcessV1), sizeof(nvmlProcessInfo_v1_t));
  EXPECT_EQ(nvml::process_v2_size, sizeof(nvmlProcessInfo_v2_t));
  EXPECT_EQ(offsetof(nvml::ProcessV1, memory), offsetof(nvmlProcessInfo_t, usedGpuMemory));
}

TEST(NvmlAbi, ConstantsMatchNvidiasHeader) {
  EXPECT_EQ(nvml::no_permission, NVML_ERROR_NO_PERMISSION);
  EXPECT_EQ(nvml::insufficient_size, NVML_ERROR_INSUFFICIENT_SIZE);
  EXPECT_EQ(nvml::driver_not_loaded, NVML_ERROR_DRIVER_NOT_LOADED);
  EXPECT_EQ(nvml::gpu_is_lost, NVML_ERROR_GPU_IS_LOST);
  EXPECT_EQ(nvml::reset_required, NVML_ERROR_RESET_REQUIRED);
  EXPECT_EQ(nvml::blocked_by_os, NVML_ERROR_OPERATING_SYSTEM);
  EXPECT_EQ(nvml::version_mismatch, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
  EXPECT_EQ(nvml::unknown_error, NVML_ERROR_UNKNOWN);
  EXPECT_EQ(nvml::gpu_temperature_sensor, NVML_TEMPERATURE_GPU);
  EXPECT_EQ(nvml::nvlink_capability, NVML_P2P_CAPS_INDEX_NVLINK);
  EXPECT_EQ(nvml::peer_access_ok, NVML_P2P_STATUS_OK);
  EXPECT_EQ(nvml::across_sockets, NVML_TOPOLOGY_SYSTEM);
  EXPECT_EQ(nvml::mig_enabled, NVML_DEVICE_MIG_ENABLE);
  EXPECT_EQ(nvml::mode_prohibited, NVML_COMPUTEMODE_PROHIBITED);
  EXPECT_EQ(nvml::mode_exclusive_process, NVML_COMPUTEMODE_EXCLUSIVE_PROCESS);
  EXPECT_EQ(nvml::sm_clock, NVML_CLOCK_SM);
  EXPECT_EQ(nvml::power_cap, nvmlClocksEventReasonSwPowerCap);
  EXPECT_EQ(nvml::hardware_slowdown,
            nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
  EXPECT_EQ(nvml::thermal_slowdown,
            nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown);
}

TEST(Visibility, FollowsCudasRules) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", ""},    {"-1", ""},     {"0, 1", "0,1"}, {"0,1,", "0,1"},      {"0,2,-1,1", "0,2"},
      {"0,0", ""}, {"3,9,1", "3"}, {"GPU-aa", ""},  {"GPU-aa2,3", "1,3"}, {"MIG-1234", ""}};
  for (const auto& [value, expected] : cases)
    EXPECT_EQ(seen(four_gpus(), value), expected) << value;
}

TEST(Visibility, CudaDoesNotCountAGpuThatWeMayNotOpen) {
  auto all = four_gpus();
  all[0].hidden = true;
  EXPECT_EQ(seen(all, "0"), "1");
}

TEST(Visibility, UuidsReplaceIndicesOnceAnyGpuIsUnsound) {
  auto all = four_gpus();
  const std::vector chosen{all[1], all[3]};
  EXPECT_EQ(visibility_of(all, chosen), "1,3");
  all[0].problem = "lost";
  EXPECT_EQ(visibility_of(all, chosen), "GPU-aa22,GPU-cc44");
}

TEST(KernelGpus, OneThatIsLostForbiddenOrSplitIsLeftOut) {
  const TemporaryFolder root;
  EXPECT_FALSE(usable_gpu_files(root.path()));
  // Minor numbers need not follow the bus.
  for (int minor = 4; const std::string bus : {"07", "0f", "47", "4e", "b7"}) {
    root.write("proc/driver/nvidia/gpus/0000:" + bus + ":00.0/information",
               fmt::format("Model: \t\t NVIDIA A100\nDevice Minor: \t {}\n", minor));
    root.write("sys/bus/pci/devices/0000:" + bus + ":00.0/config",
               bus == "0f" ? "\xff\xff" : "\xde\x10");
    if (bus != "47") root.write(fmt::format("dev/nvidia{}", minor), "");
    --minor;
  }
  root.write("proc/driver/nvidia/capabilities/gpu1/mig/gi3/access", "");
  EXPECT_THAT(
      usable_gpu_files(root.path()),
      testing::Optional(ElementsAre(root.path() / "dev/nvidia4", root.path() / "dev/nvidia0")));
}

TEST(DeviceList, TakesIndicesAndRanges) {
  EXPECT_THAT(parse_device_list("0, 2,4-6"), ElementsAre(0, 2, 4, 5, 6));
  for (const char* text : {"", "a", "3-1", "-1", "1-", "1-2-3", "0-99999999999"}) {
    EXPECT_THAT(error_from([&] { parse_device_list(text); }), HasSubstr("--devices")) << text;
  }
}

TEST(Busy, ADesktopDoesNotMakeAGpuBusyButComputingOrHiddenMemoryDoes) {
  const GpuProcess xorg{.pid = 1, .memory = 2 * gibibyte};
  EXPECT_FALSE(why_busy({.memory_used = 2 * gibibyte + 400 * mebibyte, .processes = {{xorg}}}));
  EXPECT_TRUE(why_busy({.memory_used = 9 * gibibyte, .processes = {{xorg}}}));
  EXPECT_TRUE(why_busy({.processes = {{{.pid = 2, .computes = true}}}}));
  EXPECT_FALSE(why_busy({}));
}

}  // namespace
}  // namespace inspan

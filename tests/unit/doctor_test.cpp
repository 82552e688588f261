#include <fmt/format.h>

#include "jobs/doctor/cuda_checks.h"
#include "jobs/doctor/host_checks.h"
#include "support.h"

namespace inspan {
namespace {

DriverFacts driver(Version cuda = {12, 4}, Version capability = {8, 6}) {
  return {.kernel_version = "550.54",
          .library_version = "550.54",
          .cuda = cuda,
          .has_driver = true,
          .gpus = {{0, "GPU-aa", "RTX"}, {1, "GPU-bb", "RTX"}},
          .capabilities = {capability, capability}};
}

TorchFacts torch(Version cuda = {12, 8}, bool sees_gpus = true) {
  return {.python = "python",
          .version = "2.9",
          .cuda = cuda,
          .architectures = {"sm_75", "sm_80", "sm_90a"},
          .has_nccl = true,
          .sees_gpus = sees_gpus};
}

std::string text(const Check& check) {
  return fmt::format("{}: {} / {}", to_string(check.status), check.detail, check.fix);
}

auto says(const char* status, const char* part) {
  return testing::ResultOf(text, testing::AllOf(testing::StartsWith(status), HasSubstr(part)));
}

TEST(Doctor, MachineCodeRunsWithinItsGenerationAndPtxOnAnyLater) {
  EXPECT_TRUE(can_run_on({"sm_80"}, {8, 9}));
  EXPECT_FALSE(can_run_on({"sm_86"}, {8, 0}));
  EXPECT_FALSE(can_run_on({"sm_90", "sm_100"}, {12, 0}));
  EXPECT_TRUE(can_run_on({"compute_90"}, {12, 0}));
  EXPECT_FALSE(can_run_on({"compute_90a", "sm_100a"}, {10, 3}));
  EXPECT_TRUE(can_run_on({"sm_100f"}, {10, 3}));
}

TEST(Doctor, PyTorchHasToSuitTheDriverAndEveryGpu) {
  EXPECT_THAT(check_torch(torch(), driver()), says("ok", "NCCL"));
  EXPECT_THAT(check_torch(torch({13, 0}, false), driver()), says("fail", "runs only up to 12.4"));
  EXPECT_THAT(check_torch(torch({13, 0}, true), driver()), says("ok", "13.0"))
      << "with NVIDIA's compatibility package";
  EXPECT_THAT(check_torch(torch(), driver({12, 8}, {12, 0})), says("fail", "a newer PyTorch"));
  EXPECT_THAT(check_torch(torch(), driver({12, 8}, {6, 1})), says("fail", "an older PyTorch"));
  EXPECT_THAT(check_torch(torch({12, 1}, false), driver()), says("fail", "sees no GPU"));
  TorchFacts lacking = torch();
  lacking.has_nccl = false;
  EXPECT_THAT(check_torch(lacking, driver()), says("fail", "without NCCL"));
}

TEST(Doctor, TheDriverAndItsLibraryHaveToAgree) {
  DriverFacts facts = driver();
  facts.gpus[1] = {.index = 1, .problem = "no permission to open it", .hidden = true};
  EXPECT_THAT(check_driver(facts), says("ok", "GPU 1 is not ours"));
  facts.library_version = "560.28";
  EXPECT_THAT(check_driver(facts), says("fail", "is 550.54, but the library is 560.28"));
  EXPECT_THAT(check_driver({.has_hardware = true}), says("warn", "--gpus all"));
}

TEST(Doctor, VisibleDevicesHaveToMeanWhatTheySeemTo) {
  DriverFacts facts = driver();
  const auto with = [&](const char* value) {
    return check_visibility({{"CUDA_VISIBLE_DEVICES", value}}, facts);
  };
  EXPECT_THAT(with("0, 1,"), says("ok", "GPUs 0,1"));
  EXPECT_THAT(with("1,0"), says("ok", "cuda:0 is GPU 1"));
  EXPECT_THAT(with(""), says("fail", "hides every GPU"));
  EXPECT_THAT(with("0-1"), says("fail", "hides every GPU"));
  EXPECT_THAT(with("0,0"), says("fail", "twice"));
  EXPECT_THAT(with("1,-1,0"), says("warn", R"(stops at "-1")"));
  facts.gpus[1].name = "H100";
  EXPECT_THAT(with("1"), says("warn", "PCI_BUS_ID"));
  EXPECT_THAT(with("GPU-b"), says("ok", "GPU 1"));
}

TEST(Doctor, TheLeaseFolderHasToBeLocalAndTheHosts) {
  const Mount root{"8:1", "/", "/", "ext4"};
  const auto on = [&](const Mount& mount, bool in_container = false) {
    return check_lease_folder({.folder = {.path = "/tmp/inspan", .mount = mount},
                               .mode = 01777,
                               .in_container = in_container,
                               .hosts_mount = root});
  };
  EXPECT_THAT(on(root), says("ok", "local"));
  EXPECT_THAT(on({"0:41", "/", "/tmp", "nfs4", "files:/tmp"}), says("fail", "nfs4"));
  EXPECT_THAT(on({"0:50", "/", "/", "overlay"}), says("warn", "private"));
  EXPECT_THAT(on({"8:1", "/scratch/job7", "/tmp", "ext4"}), says("warn", "private"));
  EXPECT_THAT(on({"8:1", "/tmp/inspan", "/tmp/inspan", "ext4"}, true), says("ok", "local"));
}

TEST(Doctor, TheHostsLimitsEachHaveTheirFix) {
  EXPECT_THAT(check_open_files(1024, 524'288), says("warn", "ulimit -n 65536"));
  EXPECT_THAT(check_shared_memory({.size = 64 * gibibyte, .free = 2 * gibibyte}, 8),
              says("warn", "remove"));
  EXPECT_THAT(check_cores({.usable = 64, .on_machine = 64, .gpus = 8, .omp_threads = 64}),
              says("warn", "8 at most"));
  EXPECT_THAT(check_cores({.usable = 4, .on_machine = 64, .gpus = 4}),
              says("warn", "--cpus-per-task"));
  EXPECT_THAT(
      check_working_folder({.path = "/home/a", .mount = Mount{.path = "/home", .type = "nfs"}}),
      says("warn", "local disk"));
}

}  // namespace
}  // namespace inspan

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <numeric>

#include <fmt/format.h>

#include "base/text.h"
#include "machine/device/driver.h"
#include "machine/device/kernel_gpus.h"
#include "machine/device/nvml.h"
#include "machine/device/visibility.h"
#include "machine/os/proc.h"

namespace inspan {
namespace {

// A desktop or a remote-desktop daemon holds up to this, for as long as the machine is up.
constexpr Bytes most_for_a_desktop = 512 * mebibyte;

bool means_lost(nvml::Status status) {
  return status == nvml::gpu_is_lost || status == nvml::reset_required ||
         status == nvml::unknown_error;
}

// It holds the GPU for its clients, and stays after they have gone.
bool is_mps_server(const GpuProcess& process) {
  const auto stat = read_process_stat(process.pid);
  // The kernel keeps 15 characters of nvidia-cuda-mps-server.
  return stat && stat->name == "nvidia-cuda-mps";
}

// The daemon starts a server when the first client comes.
bool has_mps_daemon() {
  const auto folder = lookup(current_environment(), "CUDA_MPS_PIPE_DIRECTORY");
  const std::string control = folder.value_or("/tmp/nvidia-mps") + "/control";
  std::error_code ignored;
  // Old releases have a pipe there.
  if (!std::filesystem::is_socket(control, ignored))
    return std::filesystem::is_fifo(control, ignored);
  // A daemon that is killed leaves its socket behind.
  sockaddr_un address{.sun_family = AF_UNIX};
  control.copy(address.sun_path, sizeof address.sun_path - 1);
  const Fd probe(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  return connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
         errno != ECONNREFUSED;
}

class NvidiaDriver final : public Driver {
 public:
  explicit NvidiaDriver(std::unique_ptr<Nvml> nvml) : nvml_(std::move(nvml)) {}

  DeviceKind kind() const override { return DeviceKind::gpu; }

  std::vector<int> indices() const override {
    std::vector<int> all(count_ = nvml_->count());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  Device open(int index) const override {
    Device device{.index = index};
    nvml::Handle handle = nullptr;
    if (const auto status = nvml_->open(index, handle); status != nvml::success) {
      device.problem = nvml_->describe(status);
      device.hidden = status == nvml::no_permission || status == nvml::blocked_by_os;
      return device;
    }
    device.uuid = nvml_->read_text("nvmlDeviceGetUUID", handle).value_or("");
    device.name = nvml_->read_text("nvmlDeviceGetName", handle).value_or("");
    const Occupancy health = occupancy(index, Detail::problem);
    device.memory = health.memory_total;
    device.mode = compute_mode(handle);
    unsigned mig = 0;
    unsigned pending = 0;
    if (!health.problem.empty()) {
      device.problem = health.problem;
    } else if (device.uuid.empty()) {
      device.problem = "the GPU is lost: it has no UUID";
    } else if (nvml_->call("nvmlDeviceGetMigMode", handle, &mig, &pending) == nvml::success &&
               mig == nvml::mig_enabled) {
      device.problem = "MIG is enabled, which is not supported";
    }
    return device;
  }

  DriverVersions versions() const override {
    DriverVersions versions{.driver = nvml_->read_text("nvmlSystemGetDriverVersion")};
    int cuda = 0;
    if (nvml_->call("nvmlSystemGetCudaDriverVersion_v2", &cuda) == nvml::success ||
        nvml_->call("nvmlSystemGetCudaDriverVersion", &cuda) == nvml::success) {
      versions.cuda = Version{.major = cuda / 1000, .minor = cuda % 1000 / 10};
    }
    return versions;
  }

  std::optional<Version> capability(int index) const override {
    nvml::Handle handle = nullptr;
    Version version;
    if (nvml_->open(index, handle) != nvml::success ||
        nvml_->call("nvmlDeviceGetCudaComputeCapability", handle, &version.major, &version.minor) !=
            nvml::success) {
      return std::nullopt;
    }
    return version;
  }

  Occupancy occupancy(int index, Detail detail) const override {
    Occupancy occupancy{.includes_windows = is_wsl_};
    nvml::Handle handle = nullptr;
    if (const auto status = nvml_->open(index, handle); status != nvml::success)
      return {.problem = nvml_->describe(status)};
    // A free GPU idles while we ask whether it is, so those questions go out together.
    const auto policy = detail == Detail::availability ? std::launch::async | std::launch::deferred
                                                       : std::launch::deferred;
    std::vector<GpuProcess> computing;
    auto mode = std::async(policy, [&] { return compute_mode(handle); });
    auto listed =
        std::async(policy, [&] { return nvml_->read_processes(handle, "Compute", computing); });
    nvml::Status status = nvml_->read_memory(handle, occupancy);
    if (detail != Detail::problem && !means_lost(status)) {
      occupancy.mode = mode.get();
      status = listed.get();
      if (status == nvml::success) occupancy.processes = computing;
      if (detail == Detail::all || !computing.empty() || why_busy(occupancy))
        add_other_processes(handle, occupancy);
    }
    if (means_lost(status)) occupancy.problem = nvml_->describe(status);
    return occupancy;
  }

  Sensors sensors(int index, SensorSet set) const override {
    nvml::Handle handle = nullptr;
    return nvml_->open(index, handle) == nvml::success ? nvml_->read_sensors(handle, set)
                                                       : Sensors();
  }

  int distance(int a, int b) const override {
    nvml::Handle first = nullptr;
    nvml::Handle second = nullptr;
    int answer = 0;
    if (nvml_->open(a, first) == nvml::success && nvml_->open(b, second) == nvml::success) {
      if (nvml_->call("nvmlDeviceGetP2PStatus", first, second, nvml::nvlink_capability, &answer) ==
              nvml::success &&
          answer == nvml::peer_access_ok) {
        return 0;
      }
      if (nvml_->call("nvmlDeviceGetTopologyCommonAncestor", first, second, &answer) ==
          nvml::success)
        return 1 + answer;
    }
    return 1 + nvml::across_sockets;
  }

  std::vector<int> touched_by(std::span<const pid_t> processes) const override {
    const auto files = usable_gpu_files();
    if (!files || std::ssize(*files) != count_) return indices();
    std::set<int> touched;
    for (const pid_t process : processes) {
      for (const auto& [link, target] : open_files(process)) {
        const auto file = std::ranges::find(*files, Path(target));
        if (file != files->end()) touched.insert(static_cast<int>(file - files->begin()));
      }
    }
    return {touched.begin(), touched.end()};
  }

  bool needs_all_open(const Environment& inherited) const override {
    return contains(lookup(inherited, cuda_visible_devices).value_or(""), "GPU-") ||
           kernel_counts_otherwise();
  }

  std::optional<Restriction> restriction(const Environment& inherited,
                                         std::span<const Device> all) const override {
    const auto value = lookup(inherited, cuda_visible_devices);
    if (!value) return std::nullopt;
    const auto visible = indices_of(visible_gpus(all, *value));
    return Restriction{.setting = fmt::format("{}=\"{}\"", cuda_visible_devices, *value),
                       .visible = {visible.begin(), visible.end()}};
  }

  Environment variables_for(std::span<const Device> chosen,
                            std::span<const Device> open) const override {
    std::vector all(open.begin(), open.end());
    if (std::ssize(open) < count_ && kernel_counts_otherwise())
      all.push_back({.problem = "a GPU outside the pool has been lost"});
    return cuda_variables(visibility_of(all, chosen));
  }

 private:
  // Whether CUDA's numbers may differ from NVML's, because of a GPU that CUDA leaves out.
  bool kernel_counts_otherwise() const {
    const auto files = usable_gpu_files();
    return files && std::ssize(*files) != count_;
  }

  ComputeMode compute_mode(nvml::Handle handle) const {
    int mode = 0;
    nvml_->call("nvmlDeviceGetComputeMode", handle, &mode);
    if (mode == nvml::mode_prohibited) return ComputeMode::prohibited;
    if (mode != nvml::mode_exclusive_process || has_mps_daemon()) return ComputeMode::shared;
    // Under MPS, the server is the one process, and its clients share the GPU.
    std::vector<GpuProcess> computing;
    nvml_->read_processes(handle, "Compute", computing);
    return std::ranges::any_of(computing, is_mps_server) ? ComputeMode::shared
                                                         : ComputeMode::exclusive_process;
  }

  // Merges the driver's other two lists into its compute list, and tells which processes compute.
  void add_other_processes(nvml::Handle handle, Occupancy& occupancy) const {
    auto processes = occupancy.processes.value_or(std::vector<GpuProcess>());
    if (!processes.empty()) nvml_->read_processes(handle, "MPSCompute", processes);
    std::vector<GpuProcess> drawing;
    if (nvml_->read_processes(handle, "Graphics", drawing) != nvml::success && !occupancy.processes)
      return;
    const auto is_desktop = [&](const GpuProcess& process) {
      // In exclusive-process mode, even a desktop's context keeps a job out.
      return std::ranges::count(drawing, process.pid, &GpuProcess::pid) > 0 &&
             occupancy.mode != ComputeMode::exclusive_process &&
             (process.memory ? *process.memory <= most_for_a_desktop : is_wsl_);
    };
    for (auto& process : processes)
      process.computes = !is_desktop(process) && !is_mps_server(process);
    processes.insert(processes.end(), drawing.begin(), drawing.end());
    auto& merged = occupancy.processes.emplace();
    for (const auto& process : processes) {
      if (std::ranges::count(merged, process.pid, &GpuProcess::pid) == 0) merged.push_back(process);
    }
  }

  std::unique_ptr<Nvml> nvml_;
  bool is_wsl_ = access("/dev/dxg", F_OK) == 0;
  mutable std::atomic<int> count_ = 0;  // as of the last call to `indices`
};

}  // namespace

std::shared_ptr<const Driver> load_nvidia_driver() {
  auto nvml = Nvml::load();
  return nvml ? std::make_shared<NvidiaDriver>(std::move(nvml)) : nullptr;
}

}  // namespace inspan

#include "jobs/doctor/doctor.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/text.h"
#include "jobs/doctor/host_checks.h"
#include "jobs/doctor/torch_checks.h"
#include "machine/device/machine.h"
#include "machine/device/visibility.h"
#include "machine/lease/lease_folder.h"
#include "machine/os/background.h"
#include "machine/os/cores.h"

namespace inspan {
namespace {

bool exists(const char* path) {
  return access(path, F_OK) == 0;
}

// The first word of the form "535.104.05".
std::optional<std::string> version_in(std::string_view text) {
  for (const auto word : split(text, ' ')) {
    if (parse_version(word)) return std::string(word);
  }
  return std::nullopt;
}

// A library that fails to start is still mapped, and its file is named for its version.
std::optional<std::string> version_of_loaded_library() {
  constexpr std::string_view stem = "libnvidia-ml.so.";
  const std::string maps = read_file("/proc/self/maps").value_or("");
  const auto at = maps.find(stem);
  if (at == std::string::npos) return std::nullopt;
  return version_in(split(std::string_view(maps).substr(at + stem.size()), '\n').front());
}

bool has_nvidia_hardware() {
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/sys/bus/pci/devices", error), end;
       !error && entry != end; entry.increment(error)) {
    const auto starts = [&](const char* file, std::string_view start) {
      return read_file(entry->path() / file).value_or("").starts_with(start);
    };
    if (starts("vendor", "0x10de") && starts("class", "0x03")) return true;
  }
  return false;
}

DriverFacts ask_driver() {
  DriverFacts facts{.has_driver = true};
  try {
    const Machine machine = Machine::detect(false);
    if (machine.kind() == DeviceKind::cpu) return {.has_hardware = has_nvidia_hardware()};
    const DriverVersions versions = machine.driver().versions();
    facts.library_version = versions.driver;
    facts.cuda = versions.cuda;
    facts.gpus = machine.devices();
    for (auto& gpu : facts.gpus) {
      facts.capabilities.push_back(machine.driver().capability(gpu.index));
      if (gpu.problem.empty())
        gpu.problem = machine.driver().occupancy(gpu.index, Detail::all).problem;
      gpu.problem = why_unavailable(gpu.problem, gpu.mode);
    }
  } catch (const Error& error) {
    facts.error = error.what();
  }
  if (const auto version = version_of_loaded_library()) facts.library_version = version;
  facts.kernel_version =
      version_in(split(read_file("/proc/driver/nvidia/version").value_or(""), '\n').front());
  return facts;
}

DriverFacts ask_driver_in_time(const Notify& progress) {
  constexpr auto patience = 30s;
  Background<DriverFacts> question;
  question.start(ask_driver);
  if (auto facts = question.take(3s)) return *facts;
  progress("waiting for the NVIDIA driver");
  return question.take(patience - 3s)
      .value_or(DriverFacts{.error = "the NVIDIA driver has not answered for " +
                                     format_duration(patience) +
                                     "\nif it is only slow to start, have nvidia-persistenced run; "
                                     "if nvidia-smi hangs too, the machine needs a reboot",
                            .has_driver = true});
}

FolderFacts look_now(const Path& path) {
  std::error_code error;
  const Path real = std::filesystem::canonical(path, error);
  FolderFacts facts{.path = error ? path : real};
  struct statvfs space{};
  if (access(path.c_str(), W_OK | X_OK) != 0 || statvfs(path.c_str(), &space) != 0)
    facts.error = errno_text();
  facts.mount = mount_holding(mounts_of(getpid()), facts.path);
  facts.size = space.f_blocks * space.f_frsize;
  facts.free = space.f_bavail * space.f_frsize;
  return facts;
}

FolderFacts look_at(const Path& path) {
  Background<FolderFacts> look;
  look.start([path] { return look_now(path); });
  return look.take(10s).value_or(
      FolderFacts{.path = path, .error = "its file system has not answered for 10s"});
}

LeaseFolderFacts look_at_lease_folder(const Environment& environment) {
  const Path path = LeaseFolder::default_path(environment);
  try {
    const LeaseFolder created(path);
  } catch (const Error& error) {
    return {.folder = {.path = path, .error = error.what()}};
  }
  LeaseFolderFacts facts{.folder = look_at(path),
                         .is_chosen = path != LeaseFolder::default_path({}),
                         .in_container = exists("/.dockerenv") || exists("/run/.containerenv") ||
                                         environment.contains("KUBERNETES_SERVICE_HOST")};
  facts.hosts_mount = mount_holding(mounts_of(1), facts.folder.path);
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) facts.mode = status.st_mode;
  for (Path above = facts.folder.path; above.has_relative_path();) {
    above = above.parent_path();
    if (stat(above.c_str(), &status) == 0 && (status.st_mode & S_IXOTH) == 0)
      facts.closed_parent = above;
  }
  return facts;
}

std::size_t count_visible(const DriverFacts& driver, const Environment& environment) {
  const auto visible = lookup(environment, "CUDA_VISIBLE_DEVICES");
  return std::ranges::count(visible ? visible_gpus(driver.gpus, *visible) : driver.gpus, "",
                            &Device::problem);
}

}  // namespace

std::vector<Check> examine_machine(const Environment& environment, const Notify& progress) {
  const DriverFacts driver = ask_driver_in_time(progress);
  const std::size_t gpus = count_visible(driver, environment);
  progress("importing PyTorch");
  const TorchFacts torch = ask_torch(environment);
  const Check torch_check = check_torch(torch, driver);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const std::string threads = lookup(environment, "OMP_NUM_THREADS").value_or("");
  std::vector checks{
      check_driver(driver),
      torch_check,
      check_visibility(environment, driver),
      check_shared_memory(look_at("/dev/shm"), gpus),
      check_open_files(files.rlim_cur, files.rlim_max),
      check_cores({.usable = usable_cores().size(),
                   .on_machine = static_cast<std::size_t>(sysconf(_SC_NPROCESSORS_ONLN)),
                   .gpus = gpus,
                   .omp_threads = parse_integer(split(threads, ',').front())}),
      check_lease_folder(look_at_lease_folder(environment)),
      check_working_folder(look_at("."))};
  if (torch.python.empty() || !torch.error.empty()) {
    checks.push_back({"all-reduce", Check::Status::skip, "it needs PyTorch"});
  } else {
    progress("starting 2 ranks");
    checks.push_back(
        check_all_reduce(environment, gpus > 0 && torch_check.status == Check::Status::ok));
  }
  return checks;
}

}  // namespace inspan

#include "jobs/doctor/cuda_checks.h"

#include <set>

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/text.h"
#include "machine/device/visibility.h"

namespace inspan {
namespace {

using enum Check::Status;

std::string text_of(Version version) {
  return fmt::format("{}.{}", version.major, version.minor);
}

std::string reinstall(const DriverFacts& driver) {
  return "install a PyTorch built for CUDA" +
         (driver.cuda ? " " + text_of(*driver.cuda) + " or older" : "") +
         "; pytorch.org/get-started has the command";
}

std::vector<std::string> entries_of(std::string_view value) {
  std::vector<std::string> entries;
  for (const auto entry : split(value, ',')) entries.emplace_back(trim(entry));
  if (entries.size() > 1 && entries.back().empty()) entries.pop_back();
  return entries;
}

// The first GPU that the build has no kernels for.
std::optional<Check> check_architectures(const TorchFacts& torch, const DriverFacts& driver,
                                         const std::string& subject) {
  for (std::size_t i = 0; i < driver.gpus.size() && !torch.architectures.empty(); ++i) {
    const auto& capability = driver.capabilities[i];
    if (!capability || can_run_on(torch.architectures, *capability)) continue;
    const auto is_later = [&](const std::string& name) {
      return !can_run_on({"compute_" + name.substr(name.find('_') + 1)}, *capability);
    };
    const bool is_old = std::ranges::all_of(torch.architectures, is_later);
    return Check{"pytorch", fail,
                 fmt::format("{} has no kernels for GPU {} ({}, sm_{}{}), only for {}", subject,
                             driver.gpus[i].index, driver.gpus[i].name, capability->major,
                             capability->minor, join(torch.architectures, " ")),
                 fmt::format("install {} PyTorch, or one built for {} CUDA",
                             is_old ? "an older" : "a newer", is_old ? "an older" : "a newer")};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Version> parse_version(std::string_view text) {
  const auto parts = split(text, '.');
  if (parts.size() < 2) return std::nullopt;
  const auto major = parse_integer(parts[0]);
  const auto minor = parse_integer(parts[1]);
  if (!major || !minor) return std::nullopt;
  return Version{.major = static_cast<int>(*major), .minor = static_cast<int>(*minor)};
}

bool can_run_on(const std::vector<std::string>& architectures, Version capability) {
  return std::ranges::any_of(architectures, [&](std::string_view name) {
    auto digits = name.substr(name.find('_') + 1);
    const bool is_exact = digits.ends_with('a');
    const bool is_family = digits.ends_with('f');
    if (is_exact || is_family) digits.remove_suffix(1);
    const auto number = static_cast<int>(parse_integer(digits).value_or(0));
    const Version built{.major = number / 10, .minor = number % 10};
    if (number <= 0 || built > capability || (is_exact && built != capability)) return false;
    // The driver compiles PTX for any later GPU, while machine code stays within its generation.
    return built.major == capability.major || (name.starts_with("compute_") && !is_family);
  });
}

Check check_driver(const DriverFacts& driver) {
  const std::string name = "driver";
  const bool differ = driver.kernel_version && driver.library_version &&
                      *driver.kernel_version != *driver.library_version;
  const std::string versions = differ
                                   ? fmt::format("the kernel module is {}, but the library is {}",
                                                 *driver.kernel_version, *driver.library_version)
                                   : "";
  if (!driver.error.empty()) {
    const auto lines = split(driver.error, '\n');
    return {name, fail, std::string(lines.front()) + (differ ? "; " + versions : ""),
            std::string(lines.size() > 1 ? lines[1] : "check it with nvidia-smi")};
  }
  if (!driver.has_driver) {
    if (!driver.has_hardware)
      return {name, skip, "no NVIDIA driver is installed, so each CPU core is one device"};
    return {name, warn,
            "this machine has an NVIDIA GPU but no driver for it, so each CPU core is one device",
            "have the driver installed, or start the container with --gpus all"};
  }
  if (differ)
    return {name, fail, versions,
            "reboot to finish the driver's update, or take the stray libnvidia-ml.so.1 off "
            "LD_LIBRARY_PATH"};
  std::string detail =
      fmt::format("driver {} and its library agree; {}", driver.library_version.value_or("?"),
                  count_of(driver.gpus.size(), "GPU"));
  if (driver.cuda) detail += ", CUDA up to " + text_of(*driver.cuda);
  std::size_t sound = 0;
  for (const auto& gpu : driver.gpus) {
    sound += static_cast<std::size_t>(gpu.problem.empty());
    // Slurm hides the GPUs of other jobs in this way.
    if (!gpu.problem.empty())
      detail += fmt::format("; GPU {} is {}: {}", gpu.index,
                            gpu.hidden ? "not ours" : "unavailable", gpu.problem);
  }
  const auto hidden =
      static_cast<std::size_t>(std::ranges::count(driver.gpus, true, &Device::hidden));
  if (sound > 0 && sound + hidden == driver.gpus.size()) return {name, ok, detail};
  return {name, sound == 0 ? fail : warn, detail,
          "have an administrator look at nvidia-smi and dmesg; a lost GPU needs a reset, MIG "
          "has to be off, and nvidia-smi -c sets the compute mode"};
}

Check check_torch(const TorchFacts& torch, const DriverFacts& driver) {
  const std::string name = "pytorch";
  if (torch.python.empty())
    return {name, fail, "there is no python on PATH", "activate the environment that you train in"};
  if (!torch.error.empty()) {
    return {name, fail, fmt::format("{} cannot import PyTorch: {}", torch.python, torch.error),
            "activate the environment that you train in, or pip install torch"};
  }
  const std::string subject = fmt::format("PyTorch {} ({})", torch.version, torch.python);
  if (!driver.has_driver) return {name, ok, subject + " will run on CPUs"};
  if (!torch.cuda)
    return {name, fail, subject + " is built without CUDA, so it cannot use the GPUs",
            reinstall(driver)};
  const std::string built = fmt::format("{} is built for CUDA {}", subject, text_of(*torch.cuda));
  if (!driver.error.empty()) return {name, skip, built + ", but the driver has to work first"};
  // From CUDA 11, a driver runs any minor version of its own major one.
  const bool is_too_new =
      driver.cuda && (driver.cuda->major < 11 ? *torch.cuda > *driver.cuda
                                              : torch.cuda->major > driver.cuda->major);
  if (is_too_new && !torch.sees_gpus) {
    return {name, fail,
            fmt::format("{}, but the driver runs only up to {}", built, text_of(*driver.cuda)),
            reinstall(driver) + "; or have the driver updated"};
  }
  if (auto lacking = check_architectures(torch, driver, subject)) return *lacking;
  if (!torch.sees_gpus) {
    return {name, fail,
            built + ", but sees no GPU" + (torch.cuda_error.empty() ? "" : ": " + torch.cuda_error),
            "check that LD_LIBRARY_PATH holds no stub or old libcuda.so, and that /dev/nvidia-uvm "
            "exists"};
  }
  if (!torch.has_nccl)
    return {name, fail,
            built + ", but without NCCL, so its ranks cannot share tensors between GPUs",
            reinstall(driver)};
  return {name, ok, built + " with NCCL, and supports this driver and these GPUs"};
}

Check check_visibility(const Environment& environment, const DriverFacts& driver) {
  const std::string name = "visible-devices";
  const auto value = lookup(environment, "CUDA_VISIBLE_DEVICES");
  if (driver.gpus.empty())
    return {name, skip, "there are no GPUs for CUDA_VISIBLE_DEVICES to choose from"};
  for (const char* typo : {"CUDA_VISIBLE_DEVICE", "CUDA_VISABLE_DEVICES"}) {
    if (value || !environment.contains(typo)) continue;
    return {name, warn, fmt::format("{} is set, which CUDA does not read", typo),
            "spell it CUDA_VISIBLE_DEVICES"};
  }
  if (!value) return {name, ok, "CUDA_VISIBLE_DEVICES is not set, so every GPU can be leased"};
  const std::string subject = fmt::format("CUDA_VISIBLE_DEVICES=\"{}\"", *value);
  const auto seen = visible_gpus(driver.gpus, *value);
  const auto entries = entries_of(*value);
  const std::string fix = fmt::format("unset it, or list some of {} once each, with commas between",
                                      index_list(driver.gpus));
  if (seen.empty()) {
    const bool repeats = std::set(entries.begin(), entries.end()).size() < entries.size();
    return {name, fail,
            subject + " hides every GPU" + (repeats ? ", because it names one twice" : ""), fix};
  }
  const std::string shows =
      fmt::format("{} shows GPU{} {}", subject, seen.size() == 1 ? "" : "s", index_list(seen));
  if (seen.size() < entries.size()) {
    return {name, warn,
            fmt::format("{} only: CUDA stops at \"{}\", which names no GPU", shows,
                        entries[seen.size()]),
            fix};
  }
  std::set<std::string> models;
  for (const auto& gpu : driver.gpus) {
    if (!gpu.name.empty()) models.insert(gpu.name);
  }
  if (models.size() > 1 && !value->starts_with("GPU-") &&
      lookup(environment, "CUDA_DEVICE_ORDER") != "PCI_BUS_ID") {
    return {name, warn,
            shows + " to Inspan and nvidia-smi, but CUDA by itself counts the fastest model first",
            "export CUDA_DEVICE_ORDER=PCI_BUS_ID"};
  }
  const auto first = visible_gpus(driver.gpus, entries.front());
  return {name, ok, fmt::format("{}, and cuda:0 is GPU {}", shows, index_list(first))};
}

}  // namespace inspan

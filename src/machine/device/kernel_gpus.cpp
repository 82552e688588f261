#include "machine/device/kernel_gpus.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include <fmt/format.h>

#include "machine/os/proc.h"

namespace inspan {
namespace {

// A device that has gone answers every read with ones.
bool is_on_its_bus(const Path& pci_device) {
  return std::ifstream(pci_device / "config").get() != 0xff;
}

std::vector<Path> sorted_entries(const Path& folder) {
  std::error_code ignored;
  const std::filesystem::directory_iterator listing(folder, ignored);
  std::vector<Path> entries(begin(listing), end(listing));
  std::ranges::sort(entries);
  return entries;
}

}  // namespace

std::optional<std::vector<Path>> usable_gpu_files(const Path& root) {
  const Path driver = root / "proc/driver/nvidia";
  const auto gpus = sorted_entries(driver / "gpus");
  if (gpus.empty()) return std::nullopt;
  std::vector<Path> files;
  for (const Path& gpu : gpus) {
    const auto minor = counter_in(read_file(gpu / "information").value_or(""), "Device Minor:");
    if (!minor) continue;
    const Path file = root / fmt::format("dev/nvidia{}", *minor);
    if (access(file.c_str(), R_OK | W_OK) == 0 &&
        is_on_its_bus(root / "sys/bus/pci/devices" / gpu.filename()) &&
        sorted_entries(driver / fmt::format("capabilities/gpu{}/mig", *minor)).empty()) {
      files.push_back(file);
    }
  }
  return files;
}

}  // namespace inspan

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jobs/doctor/check.h"
#include "machine/device/device.h"
#include "machine/os/environment.h"

// Verdicts on the driver, PyTorch and CUDA's variables, from facts that the caller has gathered.
namespace inspan {

struct DriverFacts {
  std::string error;  // why an installed driver does not work, and on a second line what to do
  std::optional<std::string> kernel_version;
  std::optional<std::string> library_version;
  std::optional<Version> cuda;
  bool has_driver = false;
  bool has_hardware = false;  // an NVIDIA GPU is on the bus
  std::vector<Device> gpus;
  std::vector<std::optional<Version>> capabilities;  // for each of them
};

struct TorchFacts {
  std::string python;
  std::string error;  // why it cannot be imported
  std::string version;
  std::optional<Version> cuda;
  std::vector<std::string> architectures;  // "sm_80", "sm_90a", "compute_90"
  bool has_nccl = false;
  bool sees_gpus = false;
  std::string cuda_error;
};

// "12.4".
std::optional<Version> parse_version(std::string_view text);
bool can_run_on(const std::vector<std::string>& architectures, Version capability);

Check check_driver(const DriverFacts& driver);
// `torch` was asked with every GPU visible.
Check check_torch(const TorchFacts& torch, const DriverFacts& driver);
Check check_visibility(const Environment& environment, const DriverFacts& driver);

}  // namespace inspan

#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "machine/device/device.h"
#include "machine/os/environment.h"

namespace inspan {

inline constexpr const char* cuda_visible_devices = "CUDA_VISIBLE_DEVICES";

// Reads a list such as "0,2,4-7".
std::set<int> parse_device_list(std::string_view text);

// The GPUs that CUDA sees when CUDA_VISIBLE_DEVICES is `value`, in PCI order.
std::vector<Device> visible_gpus(std::span<const Device> all, std::string_view value);

// The CUDA_VISIBLE_DEVICES that shows exactly `chosen` under CUDA_DEVICE_ORDER=PCI_BUS_ID. It holds
// indices, since UUIDs break some libraries, unless an index could name the wrong GPU.
std::string visibility_of(std::span<const Device> all, std::span<const Device> chosen);

// Sets CUDA_VISIBLE_DEVICES to `value`, and has CUDA count as nvidia-smi does.
Environment cuda_variables(const std::string& value);

}  // namespace inspan

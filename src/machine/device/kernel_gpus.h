#pragma once

#include <optional>
#include <vector>

#include "machine/os/fd.h"

namespace inspan {

// The device files of the GPUs that CUDA counts, in PCI order. They come from the kernel's own
// list, so no GPU is opened. A GPU is left out if it has fallen off its bus, if we may not open it,
// or if it has MIG instances. Absent where the kernel has no such list, as under WSL2.
std::optional<std::vector<Path>> usable_gpu_files(const Path& root = "/");

}  // namespace inspan

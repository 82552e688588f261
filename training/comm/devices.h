#pragma once

#include <c10/core/Device.h>

#include "inspan/world.h"

namespace inspan {

// How many GPUs the ranks may use, and 0 for a CPU run. Throws if the job has leased GPUs that
// LibTorch cannot use, or if LibTorch is not the one that was built against.
int usable_gpus(const WorldOptions& options);

// The cores that this process may run on.
int usable_cores();

// Makes it this thread's current device. On the CPU, where `sharers` ranks use the same cores, it
// takes only its part of them, unless OMP_NUM_THREADS is set.
void settle_on(c10::Device device, int sharers, const WorldOptions& options);

}  // namespace inspan

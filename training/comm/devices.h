#pragma once

#include <c10/core/Device.h>

#include "inspan/world.h"

namespace inspan {

// How many GPUs the ranks may use, and 0 for a CPU run. Throws if the job has leased GPUs that
// LibTorch cannot use, or if LibTorch is not the one that was built against.
int usable_gpus(const WorldOptions& options);

// The cores that this process may run on.
int count_allowed_cores();

// Keeps this thread's tensor operations, such as the copy into pinned memory, from starting a team
// of OpenMP threads. Other threads keep theirs.
void compute_on_this_thread_alone();

// As release_cached_memory, but safe while ranks that are other threads communicate.
void release_own_cache(const World& world);

// Makes it this thread's current device. On the CPU, where `sharers` ranks use the same cores, it
// takes only its part of them, unless OMP_NUM_THREADS is set.
void settle_on(c10::Device device, int sharers, const WorldOptions& options);

}  // namespace inspan

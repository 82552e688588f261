#pragma once

#include <c10/core/Device.h>

#include <exception>

namespace inspan {

// Releases cached memory that no tensor is using. It goes back to the GPU driver, or on the CPU to
// the operating system. The call acts on every GPU of the process and waits for each, so under
// run_on_threads make it only while no rank is communicating.
void release_cached_memory(c10::Device device);

// Whether `error` reports a failed allocation, on a GPU or on the host.
bool is_out_of_memory(const std::exception& error);

}  // namespace inspan

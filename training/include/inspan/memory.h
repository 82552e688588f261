#pragma once

#include <c10/core/Device.h>

#include <exception>

namespace inspan {

// Gives memory that no tensor uses back to the driver, or on the CPU to the system. It
// covers all GPUs of the process and waits for them, so with run_on_threads call it only while no
// rank communicates.
void release_cached_memory(c10::Device device);

// Whether an allocation failed, on a GPU or on the host.
bool is_out_of_memory(const std::exception& error);

}  // namespace inspan

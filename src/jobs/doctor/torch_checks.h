#pragma once

#include "jobs/doctor/cuda_checks.h"

// The checks that run the user's Python. Each is a job with a keeper and a time limit, so a hang
// ends, and leaves nothing behind.
namespace inspan {

TorchFacts ask_torch(const Environment& environment);

// With `on_gpus`, over NCCL on two leased GPUs if two are free; otherwise over Gloo on CPUs.
Check check_all_reduce(const Environment& environment, bool on_gpus);

}  // namespace inspan

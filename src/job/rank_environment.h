#pragma once

#include <cstddef>
#include <string>

#include "device/machine.h"
#include "os/environment.h"

namespace inspan {

// One device's share of the usable cores.
std::size_t thread_budget(const Machine& machine);

// What every process of a job gets: the caller's variables without those of an enclosing launcher,
// the lease's, and the thread budget wherever the caller has not set one.
Environment job_environment(Environment inherited, const Environment& lease_variables,
                            std::size_t threads);

struct Rendezvous {
  std::size_t ranks = 1;
  int port = 0;
  std::string run_id;
  std::string error_file = "/dev/null";  // where PyTorch's @record decorator writes
};

// Adds what torchrun gives a rank.
Environment rank_environment(Environment job, const Rendezvous& rendezvous, std::size_t rank);

}  // namespace inspan

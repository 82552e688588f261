#pragma once

#include <cstddef>
#include <string>

#include "jobs/job/cluster.h"
#include "machine/device/machine.h"
#include "machine/os/environment.h"
#include "machine/os/fd.h"

namespace inspan {

// One device's share of the usable cores.
std::size_t cores_per_device(const Machine& machine);

// What every process of a job gets: the caller's variables without those of an enclosing launcher,
// the lease's, and a thread budget for `cores` wherever the caller has not set one.
Environment job_environment(Environment inherited, const Environment& lease_variables,
                            std::size_t cores);

struct Rendezvous {
  std::size_t ranks = 1;  // on each node
  Cluster cluster;
  std::string run_id;
  int restart = 0;
  int max_restarts = 0;

  std::size_t first_rank() const { return cluster.node * ranks; }
  std::size_t world_size() const { return cluster.nodes * ranks; }
};

// Adds what torchrun gives a rank. PyTorch's error file goes in `folder`, if there is one.
Environment rank_environment(Environment job, const Rendezvous& rendezvous, std::size_t local_rank,
                             const Path& folder);

}  // namespace inspan

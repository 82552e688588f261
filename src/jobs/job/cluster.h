#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "machine/os/environment.h"

namespace inspan {

// Where one `inspan run` stands among those that make up a job.
struct Cluster {
  std::size_t nodes = 1;
  std::size_t node = 0;
  std::string address = "127.0.0.1";
  int port = 0;  // 0 leaves the choice to us
};

// As typed, in torchrun's words.
struct ClusterFlags {
  std::optional<std::string> nnodes;
  std::optional<std::string> node_rank;
  std::optional<std::string> master_addr;
  std::optional<std::string> master_port;
  std::optional<std::string> rdzv_endpoint;
  std::optional<std::string> rdzv_backend;
  bool standalone = false;
};

// Flags come first, then the environment of a real `srun` step or of `mpirun`. Throws a UsageError
// for what is missing, and for what we lack. `may_lead` says whether this is node 0, where
// nothing else does.
Cluster plan_cluster(const ClusterFlags& flags, const Environment& environment,
                     const std::function<bool(const Cluster&)>& may_lead);

// For a copy under `srun` or `mpirun` that works on its own: its jobs must not take themselves for
// ranks of that launch.
void leave_launch(Environment& environment);

}  // namespace inspan

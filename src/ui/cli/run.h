#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobs/job/cluster.h"
#include "ui/cli/launch_flags.h"

namespace inspan {

inline constexpr int own_failure = 125;

// The options that `run` and `train` share.
struct RunFlags {
  LaunchFlags launch;
  ClusterFlags cluster;
  std::optional<std::string> nproc;
  std::optional<std::string> run_id;
  bool module = false;
  bool no_python = false;

  // All but the last two.
  void add_to(CLI::App& parser);
};

// Leases devices and runs the command on them. Returns the exit status.
int launch(const RunFlags& flags, const std::vector<std::string>& command);

}  // namespace inspan

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "jobs/job/cluster.h"
#include "ui/cli/job_flags.h"

namespace inspan {

struct Subcommand;

// The options that `run` and `train` share.
struct RunFlags {
  LaunchFlags launch;
  JobFlags job;
  ClusterFlags cluster;
  std::optional<std::string> nproc;
  std::optional<std::string> run_id;
  bool module = false;
  bool no_python = false;

  // All but the last two.
  void add_to(CLI::App& parser);
};

// `inspan run`, with flags of the caller's.
Subcommand add_run(CLI::App& app, const std::shared_ptr<RunFlags>& flags);

}  // namespace inspan

#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "jobs/job/command.h"
#include "jobs/launch/other_launchers/option_reader.h"

namespace inspan {

// A setting of a launcher, and where the user wrote it.
template <typename Value>
struct LauncherSetting {
  Value value;
  std::string source;  // such as "torchrun's --nproc_per_node=4"
};

// What another launcher will do on this machine, read from its options and its config file.
struct LauncherPlan {
  LauncherKind kind = LauncherKind::inspan;
  // Absent if it starts a rank for each GPU that it sees, or if we cannot tell.
  std::optional<LauncherSetting<std::size_t>> ranks;
  // The GPUs that it will use, whatever CUDA_VISIBLE_DEVICES says.
  std::optional<LauncherSetting<std::set<int>>> gpus;
  // An mpirun with no count, which starts a rank on each core.
  bool fills_all_cores = false;
  // Its ranks on other machines have to know the port, so we leave that alone.
  bool spans_machines = false;

  // The option that sets the port, up to its value. Empty if the port is MASTER_PORT.
  std::string port_option;
  bool has_fixed_port = false;
  bool picks_free_port = false;
  // DeepSpeed with a hostfile ignores CUDA_VISIBLE_DEVICES, even if that names only this machine.
  bool has_local_hostfile = false;
  // Options that must go, because they would make it ignore the lease or the port.
  std::vector<GivenOption> replaced;
  std::size_t options_end = 0;

  // Whether it cannot take GPUs by their UUIDs.
  bool needs_numbers() const { return gpus || kind == LauncherKind::deepspeed; }
};

// Absent if the command is no other launcher. Throws a UsageError for a setting that cannot stay
// inside a lease, or that cannot be read.
std::optional<LauncherPlan> read_launcher(std::span<const std::string> words,
                                          const Environment& environment);

}  // namespace inspan

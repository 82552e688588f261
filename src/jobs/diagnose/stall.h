#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/units.h"
#include "jobs/diagnose/stack.h"

namespace inspan {

// One look at one process of a job that has gone quiet.
struct ProcessSample {
  pid_t pid = 0;
  std::optional<int> rank;  // of the rank that it is or descends from; absent under --single
  bool stopped = false;
  bool has_peers = true;
  Seconds cpu_time{};
  std::uint64_t io_bytes = 0;  // read and written by its main thread
  std::vector<Frame> stack;    // innermost first; empty unless it is Python
};

// Whether a job did anything between two looks that were `elapsed` apart. CPU time alone does not
// show it: a rank that waits for a peer on a GPU spins.
bool made_progress(std::span<const ProcessSample> before, std::span<const ProcessSample> after,
                   Seconds elapsed);

// Each Python process's stack, after the ranks that the others wait for, if the stacks show it.
std::string describe_stall(std::span<const ProcessSample> processes);

}  // namespace inspan

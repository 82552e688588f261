#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "machine/os/environment.h"
#include "machine/os/fd.h"

namespace inspan {

struct ExitStatus {
  int code = 0;
  int signal = 0;

  static ExitStatus from_wait(int status);
  bool succeeded() const { return code == 0 && signal == 0; }
  // As a shell reports it: 128+N for a signal.
  int shell_code() const { return signal != 0 ? 128 + signal : code; }
  // "exited with status 3", "was killed by SIGSEGV".
  std::string describe() const;
};

enum class Grouping : std::uint8_t { new_session, new_group, join_group };

struct SpawnOptions {
  Path program;
  std::vector<std::string> arguments;  // from argv[0]
  Environment environment;
  std::array<int, 3> streams{-1, -1, -1};  // -1 inherits ours
  std::vector<int> passed_fds;             // stay open in the child, under the same numbers
  Grouping grouping = Grouping::new_group;
  pid_t group = 0;  // for join_group
  // Follows the calling thread, so only a main thread may ask for it.
  bool die_with_parent = false;
};

// Returns once the program runs. Throws NotFoundError or NotExecutableError if it cannot.
pid_t spawn(const SpawnOptions& options);

ExitStatus wait_for(pid_t child);

// Signals the process only if it is ours and is still the one that started at `start_ticks`, not a
// later one with the same id. Returns whether it did.
bool signal_process(pid_t pid, std::uint64_t start_ticks, int signal);

// Searches PATH as a shell does, and throws as `spawn` would.
Path find_program(const std::string& name, const Environment& environment);

}  // namespace inspan

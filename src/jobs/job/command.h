#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "machine/os/environment.h"
#include "machine/os/fd.h"

namespace inspan {

// What each rank executes.
struct Command {
  Path program;
  std::vector<std::string> arguments;  // from argv[0]
};

enum class Interpreter : std::uint8_t {
  by_name,  // Python for a ".py" file
  none,
  python_module,
};

// The one on PATH. `script` is for the error.
Path find_python(std::string_view script, const Environment& environment);

// Finds the program; a ".py" file runs under PYTHON_EXEC, or the Python on PATH. Throws where it is
// plain that the command cannot start, so that nobody waits in line for a typo.
Command resolve_command(std::span<const std::string> words, const Environment& environment,
                        Interpreter interpreter);

// Where the script, "-m" or "-c" stands in a command that starts with Python. May be past its end.
std::size_t skip_python_options(std::span<const std::string> words);

// A program that starts ranks of its own, and so must run only once.
enum class LauncherKind : std::uint8_t {
  inspan,
  torchrun,
  accelerate,
  deepspeed,
  mpirun,
  horovodrun
};

struct LauncherCall {
  LauncherKind kind = LauncherKind::inspan;
  std::size_t arguments_at = 0;  // where its own arguments start among the command's words
};

// Also behind wrappers such as env and uv run, and as "python -m MODULE".
std::optional<LauncherCall> find_launcher(std::span<const std::string> words);
inline bool is_launcher(std::span<const std::string> words) {
  return find_launcher(words).has_value();
}

bool is_shell(const Path& program);
// Whether the command is a shell with no script to run.
bool is_interactive_shell(const Command& command);

}  // namespace inspan

#pragma once

#include <span>
#include <string>

namespace inspan {

// Runs the command that `arguments`, without argv[0], ask for. Returns the exit status. Sets
// `failure_status` to the status that the command has for a failure of its own, in case it throws.
int run_command_line(std::span<std::string> arguments, int& failure_status);

}  // namespace inspan

#pragma once

#include <span>
#include <string>
#include <vector>

#include "jobs/batch/batch_file.h"
#include "machine/os/environment.h"

namespace inspan {

bool needs_shell(const BatchLine& line);

// What runs a line that needs a shell. As under `inspan run`, a ".py" file runs under Python, and a
// launcher such as torchrun is fitted to the lease. A failure before "| tee" counts.
std::vector<std::string> shell_command(const BatchLine& line, const Environment& environment);

// Throws a UsageError for the first of those lines that the shell cannot read, or whose first
// program it does not find.
void check_shell_lines(std::span<const BatchLine> lines, const std::string& name,
                       const Environment& environment);

}  // namespace inspan

#pragma once

#include <optional>

#include "machine/os/fd.h"

namespace inspan {

// A pipe whose write end looks like the terminal `original`, and passes bytes on unchanged. Absent
// if `original` is no terminal, or none can be made.
std::optional<Pipe> make_terminal_like(int original);

// Does nothing unless both are terminals.
void copy_window_size(int from, int to);

}  // namespace inspan

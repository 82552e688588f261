#pragma once

#include "machine/os/environment.h"
#include "machine/os/fd.h"

namespace inspan {

// Writes python/sitecustomize.py under `folder`, and puts it on PYTHONPATH. If it cannot be
// written, stalls and findings are reported without stacks.
void install_stack_hook(const Path& folder, Environment& environment);

}  // namespace inspan

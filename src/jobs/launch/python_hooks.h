#pragma once

#include <string>
#include <vector>

#include "machine/os/environment.h"
#include "machine/os/fd.h"

namespace inspan {

// Has every Python process of a job run these hooks when it starts. "stacks" stands for
// python/_inspan_stacks.py. They are written under `folder`; if they cannot be, the job runs
// without.
void install_python_hooks(const Path& folder, const std::vector<std::string>& hooks,
                          Environment& environment);

}  // namespace inspan

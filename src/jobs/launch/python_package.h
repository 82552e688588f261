#pragma once

#include "machine/os/environment.h"
#include "machine/os/fd.h"

namespace inspan {

// Lets a job `import inspan` in any Python, and gives it the package that matches this program.
// Each version is written once, under `state`. False if it cannot be.
bool offer_python_package(const Path& state, Environment& environment);

void prepend_python_path(const Path& folder, Environment& environment);

}  // namespace inspan

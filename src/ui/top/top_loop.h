#pragma once

#include "machine/os/environment.h"

namespace inspan {

// Shows the live screen until its user leaves. The driver, the job records and /proc are all read
// on other threads, so nothing that hangs there holds up a key.
void run_top(bool cpu, const Environment& environment);

}  // namespace inspan

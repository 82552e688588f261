#pragma once

#include <vector>

#include "base/error.h"
#include "jobs/doctor/check.h"
#include "machine/os/environment.h"

namespace inspan {

// Runs every check, whatever the others find. `progress` hears of the slow ones.
std::vector<Check> examine_machine(const Environment& environment, const Notify& progress);

}  // namespace inspan

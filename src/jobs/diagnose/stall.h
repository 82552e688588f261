#pragma once

#include <span>
#include <string>

#include "jobs/diagnose/roles.h"

// The one rule for whether a job makes progress. `why`, `top`, the stall warning and
// --stall-timeout all go by it.
namespace inspan {

// The last samples, in which the job made no progress.
std::span<const Sample> samples_without_progress(std::span<const Sample> samples,
                                                 const Roles& roles);

// Each Python process's stack. Before those come the ranks that the others wait for, if the stacks
// show it.
std::string describe_stall(std::span<const ProcessReading> processes);

}  // namespace inspan

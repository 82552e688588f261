#pragma once

#include <optional>
#include <string>

#include "jobs/job/command.h"
#include "jobs/job/failure.h"

namespace inspan {

// Whether the first cause of these is a lack of GPU memory.
bool ran_out_of_gpu_memory(std::span<const RankFailure> failures);

// What to do about a failure whose cause is well known.
std::optional<std::string> remedy_for(const RankFailure& failure, const Command& command);

}  // namespace inspan

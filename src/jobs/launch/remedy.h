#pragma once

#include <optional>
#include <string>

#include "jobs/job/command.h"
#include "jobs/job/failure.h"

namespace inspan {

// What to do about a failure whose cause is well known.
std::optional<std::string> remedy_for(const RankFailure& failure, const Command& command);

}  // namespace inspan

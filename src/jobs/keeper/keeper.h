#pragma once

#include <span>
#include <string>

namespace inspan {

// The whole life of a keeper process: it starts a job's ranks, ends the others when one fails, and
// outlives every process in the job. `arguments` are those after argv[0], as `Job` passes them.
int keep_job(std::span<const std::string> arguments);

}  // namespace inspan

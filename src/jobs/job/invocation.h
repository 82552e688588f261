#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "jobs/job/job_record.h"

namespace inspan {

// How `inspan` was called for a job, so that it can be called so again.
struct Invocation {
  std::vector<std::string> arguments;  // from the subcommand on
  Environment environment;
};

// It leaves out the variables that look like secrets, and those of the login or an enclosing job.
void store_invocation(const Path& job_folder, const Invocation& invocation);

// With the variables that were left out taken from `current`. Throws if the job has none, or if it
// had a password.
Invocation read_invocation(const JobRecord& job, const Environment& current, const Notify& warn);

}  // namespace inspan

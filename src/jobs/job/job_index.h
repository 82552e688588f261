#pragma once

#include <cstdint>
#include <vector>

#include "jobs/job/job_record.h"

// What keeps the cost of a command from growing with the number of old jobs. The files here are
// only hints: release 0.1.0 adds jobs without them, and they may be removed.
namespace inspan {

// Creates the next job's folder, and removes a few that are too old to keep.
std::int64_t take_job_id(const Path& jobs);

// Those that are alive or on another host, oldest first.
std::vector<JobRecord> jobs_under_way(const Path& jobs);

}  // namespace inspan

#pragma once

#include <span>
#include <string>

#include "jobs/job/job_record.h"

namespace inspan {

// A `width` of 0 cuts nothing.
std::string jobs_table(std::span<const JobRecord> jobs, std::size_t width);
std::string jobs_json(std::span<const JobRecord> jobs);

}  // namespace inspan

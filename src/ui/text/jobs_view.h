#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "jobs/job/job_record.h"

namespace inspan {

// All the jobs of each batch, by its name.
using JobsByBatch = std::map<std::string, std::vector<JobRecord>>;

// The jobs of `batches` take one row each. Of other waiting jobs, those past `most_waiting` are
// only counted. A `width` of 0 cuts nothing.
std::string jobs_table(std::span<const JobRecord> jobs, const JobsByBatch& batches,
                       std::size_t most_waiting, std::size_t width);
std::string jobs_json(std::span<const JobRecord> jobs, const JobsByBatch& batches);

}  // namespace inspan

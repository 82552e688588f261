#pragma once

#include <span>
#include <string>
#include <vector>

#include "jobs/job/job_record.h"

namespace inspan {

// Throws a UsageError for what could not be told from an id, an option or a list.
void require_job_name(const std::string& name);

// Where a name's jobs are listed, as empty files that are named after their ids.
Path name_folder(const Path& jobs, const std::string& name);
std::vector<std::string> job_names(const Path& jobs);
void put_under_name(const Path& jobs, const JobRecord& record);
void take_off_name(const Path& jobs, const JobRecord& record);

// Oldest first. An attempt that did not succeed is left out once its command has been queued again.
std::vector<JobRecord> jobs_named(const Path& jobs, const std::string& name);
// Only those that are lines of a batch.
std::vector<JobRecord> jobs_of_batch(const Path& jobs, const std::string& name);

// The jobs of these ids and names, each once and oldest first. A word may be a list with commas.
// Throws if one stands for no job.
std::vector<JobRecord> find_jobs(const Path& jobs, std::span<const std::string> words);

// For `inspan rerun`: which job has taken the place of another.
void note_rerun(const JobRecord& earlier, std::int64_t id);
JobRecord latest_rerun(JobRecord record);

}  // namespace inspan

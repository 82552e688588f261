#pragma once

#include <span>
#include <string>
#include <vector>

#include "jobs/batch/batch_file.h"
#include "jobs/job/job_record.h"

namespace inspan {

// What is left to do of a batch.
struct BatchWork {
  std::vector<std::string> tasks;     // for each line
  std::vector<std::size_t> to_queue;  // the lines that have not succeeded and are not under way
  std::size_t succeeded = 0;
  std::size_t under_way = 0;
  // Jobs that did not succeed and whose lines have left the file, and those that are still under
  // way.
  std::vector<JobRecord> obsolete;
  std::vector<std::int64_t> orphans;
};

// A line is known by its text, the variables that it names and its working folder, so lines may be
// added and moved. `earlier` are the jobs of the batch's name, and `file` is the batch's.
BatchWork work_left(std::span<const BatchLine> lines, const Path& working_folder,
                    const Environment& environment, const std::string& file,
                    std::span<const JobRecord> earlier);

// Blocks until no other process queues jobs of that name. A child has to close its copy.
Fd lock_batch(const Path& jobs, const std::string& name);

// Runs `command` once all jobs of the name have ended, from a process of its own. False if one
// waits for that already.
bool notify_at_end(const Path& jobs, const std::string& name, const std::string& command);

}  // namespace inspan

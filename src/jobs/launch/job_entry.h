#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "jobs/job/job_record.h"

namespace inspan {

// The launcher's hold on its own record and log folder. Once it exists, a failure to write is
// ignored: a full home folder must not end a job.
class JobEntry {
 public:
  // Takes the next id, and fills in what `record` says of this process. Throws if the folder cannot
  // be written.
  JobEntry(const Path& jobs, JobRecord record);

  const JobRecord& record() const { return record_; }
  // The job counts as alive while any process holds this.
  int lock_fd() const { return lock_.get(); }

  void update(const std::function<void(JobRecord&)>& change);
  void finish(int exit_status, const std::string& state);
  // Appends to the job's output.
  void log(std::string_view text) const;

 private:
  JobRecord record_;
  Fd lock_;
};

// Asks jobs on this host to end, or kills them, and returns once none of their processes is left.
void stop_jobs(std::vector<JobRecord> jobs, bool kill_at_once);

}  // namespace inspan

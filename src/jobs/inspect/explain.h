#pragma once

#include <sys/types.h>

#include <optional>

#include "base/error.h"
#include "jobs/diagnose/finding.h"
#include "jobs/job/job_record.h"

namespace inspan {

struct WatchOptions {
  // Without it, a keeper's diagnosis will do, and else the watch lasts as long as is needed.
  std::optional<Seconds> duration;
  Path lease_folder;
  Notify note;
};

// Both block while they watch, and throw if there is nothing to watch.
Diagnosis explain_process(pid_t pid, const WatchOptions& options);
Diagnosis explain_job(const JobRecord& job, const WatchOptions& options);

}  // namespace inspan

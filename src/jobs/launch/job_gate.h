#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "jobs/job/job_record.h"
#include "jobs/launch/job_control.h"
#include "machine/lease/line_place.h"

namespace inspan {

// The jobs that have to end before one joins the queue.
struct Predecessors {
  std::vector<std::int64_t> to_succeed;
  std::vector<std::int64_t> to_end;

  // Each once, oldest first.
  std::vector<std::int64_t> all() const;
};

// Holds a job back until those have ended. Jobs that wait for the same stand in a line, of which
// only the first watches them. So they also pass in their order: the next does once this is gone.
class JobGate {
 public:
  JobGate(Path jobs, Predecessors predecessors, const Path& lease_folder);

  // Returns early if `control` is told to stop, or with a job that had to succeed and has not.
  std::optional<JobRecord> wait(JobControl& control);

 private:
  Path jobs_;
  Predecessors predecessors_;
  std::optional<LinePlace> line_;
};

}  // namespace inspan

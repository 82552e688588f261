#pragma once

#include <functional>

#include "jobs/launch/job.h"
#include "jobs/launch/job_control.h"
#include "machine/lease/waiter.h"

namespace inspan {

struct JobObserver {
  Notify note;
  Notify warn;
  std::function<void()> waiting;  // whenever it is in the queue, and has to wait
  std::function<void(const Lease&)> leased;
};

// A job on its way to its devices. All of this outlives the calls below.
struct QueuedJob {
  QueuePlace& place;
  JobControl& control;
  const JobObserver& observer;
  std::optional<Clock::duration> max_wait;
  Path folder;  // the job's own, or empty
};

// Returns once it is near enough to the front of its line to look for devices, which needs no
// driver. False if it is told to stop first. Throws once `max_wait` has passed.
bool sleep_in_line(const QueuedJob& queued);

struct JobEnd {
  JobResult result;  // its stop signal is the first that we got
  Rendezvous rendezvous;
};

// Waits for the devices, and sees one job through to its end.
JobEnd run_job(const JobOptions& options, const Pool& pool, const LeaseRequest& request,
               const QueuedJob& queued);

}  // namespace inspan

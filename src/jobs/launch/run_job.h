#pragma once

#include <functional>

#include "jobs/launch/job.h"
#include "machine/lease/waiter.h"

namespace inspan {

struct JobObserver {
  Notify note;
  Notify warn;
  std::function<void()> waiting;  // after each attempt at the devices that fails
  std::function<void(const Lease&)> leased;
};

struct JobEnd {
  JobResult result;  // its stop signal is the first that we got
  Rendezvous rendezvous;
};

// Waits for the devices, and sees one job through to its end.
JobEnd run_job(const JobOptions& options, const Pool& pool, Waiter& waiter,
               const JobObserver& observer);

}  // namespace inspan

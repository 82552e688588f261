#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ui/cli/run.h"

namespace inspan {

// One `inspan run`, as it was asked for.
struct RunOrder {
  RunFlags flags;
  std::vector<std::string> command;
  std::string shown;  // for other users and in `ps`
};

// What it needs to know of the machine to take its place in the queue.
struct RunOutline {
  Ticket wish;
  Path lease_folder;
  std::size_t first_rank = 0;
  std::size_t ranks = 1;
  std::string notice;  // or empty
};

// All that it needs to start.
struct FittedRun {
  Pool pool;
  JobOptions options;
  LeaseRequest request;
  Fd leadership;  // of the rendezvous, on node 0
  RunOutline outline;
};

// Fits runs to the machine, which loads the driver. Those with the same pool ask it only once.
class RunFitter {
 public:
  // Both throw for a run that could never start.
  const Pool& pool_for(const RunOrder& order);
  FittedRun fit(const RunOrder& order);

 private:
  std::map<std::string, Pool> pools_;
};

// The same checks in a child process, so that a job that has long to wait does so without the
// driver. `where` starts the error about each.
std::vector<RunOutline> outline_runs(std::span<const RunOrder> orders,
                                     const std::function<std::string(std::size_t)>& where);

}  // namespace inspan

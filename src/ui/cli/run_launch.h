#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobs/launch/snapshot.h"
#include "ui/cli/run_fit.h"

namespace inspan {

// Where the user has started a run, and the copy of the code that it runs from, if any.
struct RunOrigin {
  RunOrigin();
  // Points their commands at the copy, which from here on is the working folder.
  void take_snapshot(std::span<RunOrder> orders);

  Path folder;
  std::string commit;
  std::optional<Snapshot> snapshot;
};

// Leases devices and runs the command on them. Returns the exit status.
int launch(const RunFlags& flags, const std::vector<std::string>& command);

// The same for a run that has been outlined. It loads the driver only once it nears its turn.
int launch_outlined(const RunOrder& order, const RunOutline& outline, const JobPlan& plan,
                    const RunOrigin& origin, Launcher& launcher);

}  // namespace inspan

#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "jobs/launch/other_launchers/launcher_plan.h"

// Keeps another launcher inside its lease, and off the ports of other jobs.
namespace inspan {

struct LeaseWish {
  std::optional<std::size_t> count;  // from -g
  bool on_gpus = true;
  bool may_crowd = false;  // the user has passed --single, and so takes care of the ranks
};

// How many devices to lease, if the launcher or -g says. Throws a UsageError where the two
// disagree.
std::optional<std::size_t> devices_for(const LauncherPlan& plan, const LeaseWish& wish,
                                       const Notify& warn);

// Changes the command and its variables just before they start, when `environment` has the job's
// lease and INSPAN_PORT. A port that the user has fixed is replaced only with `needs_own_port`.
// Throws if the launcher would still use other GPUs than the leased ones.
void fit_to_lease(const LauncherPlan& plan, bool needs_own_port, Command& command,
                  Environment& environment);

}  // namespace inspan

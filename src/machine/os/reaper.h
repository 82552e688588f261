#pragma once

#include <sys/types.h>

#include <set>

namespace inspan {

// Makes this process a child subreaper: an orphaned descendant becomes our child instead of
// init's, even one that called setsid, so nothing that we started can slip away.
class Reaper {
 public:
  // Children that we already have are spared. A shell leaves them when it execs us, as for
  // `inspan run ... > >(tee log)`.
  Reaper();

  void spare(pid_t child) { spared_.insert(child); }
  void forget(pid_t child) { spared_.erase(child); }

  // Kills every child that is not spared, and all below it. Blocks until they are gone.
  void kill_strays() const;

 private:
  std::set<pid_t> spared_;
};

// Counts those that have ended and not been waited for.
bool has_children();

}  // namespace inspan

#include "machine/os/reaper.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "machine/os/proc.h"

namespace inspan {

Reaper::Reaper() {
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) throw_errno("become a child subreaper");
  if (!has_children()) return;
  for (const pid_t child : children_of(getpid())) spare(child);
}

void Reaper::kill_strays() const {
  // One generation a round. Only our own children are signalled, because only their ids cannot be
  // reused before we wait for them.
  while (has_children()) {
    auto strays = children_of(getpid());
    std::erase_if(strays, [&](pid_t child) { return spared_.contains(child); });
    if (strays.empty()) return;
    for (const pid_t stray : strays) kill(stray, SIGKILL);
    for (const pid_t stray : strays) TEMP_FAILURE_RETRY(waitpid(stray, nullptr, __WALL));
  }
}

bool has_children() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

}  // namespace inspan

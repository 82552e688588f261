#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/units.h"
#include "jobs/diagnose/stack.h"
#include "machine/os/fd.h"

namespace inspan {

// Asks one process for its main thread's stack, again and again, and never waits for it. The
// process has to run jobs/launch/python/_inspan_stacks.py. Any number of readers may ask at once.
class StackReader {
 public:
  // The answer to the call before. Empty if there is none, or the process is not Python. A process
  // that has left a question open for `patience` is made to answer without the GIL. That is safe
  // only after so long that C code must be holding it.
  std::vector<Frame> collect_and_ask(pid_t pid, std::optional<Clock::duration> patience);

 private:
  bool find_hook(pid_t pid);

  std::string link_;
  std::string target_;
  Fd answers_;
  pid_t thread_ = 0;
  bool asked_ = false;
  Instant asked_at_;
  unsigned unanswered_ = 0;
};

}  // namespace inspan

#pragma once

#include <sys/types.h>

#include <vector>

#include "diagnose/stall.h"
#include "os/environment.h"
#include "os/fd.h"

// Our side of python/sitecustomize.py.
namespace inspan {

// Writes the module under `folder`, and puts it on PYTHONPATH. If it cannot be written, stalls are
// reported without stacks.
void install_stack_hook(const Path& folder, Environment& environment);

// Asks one process for its main thread's stack, again and again, and never waits for it.
class StackReader {
 public:
  // The answer to the call before. Empty if there is none, or the process is not Python.
  std::vector<Frame> collect_and_ask(pid_t pid);

 private:
  bool asked_ = false;
};

}  // namespace inspan

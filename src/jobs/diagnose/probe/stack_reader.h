#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "jobs/diagnose/stack.h"
#include "machine/os/fd.h"

namespace inspan {

// Asks one process for its main thread's stack, again and again, and never waits for it. The
// process has to run job/python/sitecustomize.py. Any number of readers may ask at once.
class StackReader {
 public:
  // A process that leaves a question open can be made to answer without the GIL. That is safe only
  // if the question was open for long, so that C code must be holding it.
  enum class Manner : std::uint8_t { polite, insistent };

  // The answer to the call before. Empty if there is none, or the process is not Python.
  std::vector<Frame> collect_and_ask(pid_t pid, Manner manner);

 private:
  bool find_hook(pid_t pid);

  std::string link_;
  std::string target_;
  Fd answers_;
  pid_t thread_ = 0;
  bool asked_ = false;
  unsigned unanswered_ = 0;
};

}  // namespace inspan

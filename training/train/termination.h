#pragma once

namespace inspan {

// While one exists, SIGTERM is noted in place of ending the process. A program that handles or
// ignores the signal itself keeps doing so. Ranks that are threads may each have one.
class TerminationWatch {
 public:
  TerminationWatch();
  TerminationWatch(const TerminationWatch&) = delete;
  TerminationWatch& operator=(const TerminationWatch&) = delete;
  // When the last one goes, a noted signal has its usual effect, unless that would hide an error.
  ~TerminationWatch();

  static bool has_signal();
  // Ends the process as SIGTERM would have.
  [[noreturn]] static void terminate();
};

}  // namespace inspan

#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "jobs/diagnose/probe/stack_reader.h"
#include "jobs/diagnose/stall.h"
#include "machine/os/poll_set.h"

namespace inspan {

// Measures how long the processes below this one have made no progress. While they print, it does
// not look at them at all.
class StallWatch {
 public:
  // Looks about ten times in `window`.
  StallWatch(Clock::duration window, bool has_peers);

  void saw_progress();
  void watch(PollSet& events) const { events.wake_at(next_look_); }
  // `ranks` maps process ids to ranks. Has a value when it has just looked.
  std::optional<Clock::duration> look_if_due(const std::map<pid_t, int>& ranks);
  std::string report() const { return describe_stall(samples_); }

 private:
  bool has_peers_;
  Clock::duration interval_;
  Instant last_progress_;
  Instant last_look_;
  Instant next_look_;
  std::vector<ProcessSample> samples_;
  std::map<pid_t, StackReader> readers_;
};

}  // namespace inspan

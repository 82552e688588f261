#pragma once

#include <optional>
#include <vector>

#include "device/machine.h"
#include "job/job.h"
#include "os/background.h"

namespace inspan {

// Reads the GPUs for a job's keeper, on another thread, so that a hung driver leaves the launcher
// free to take signals. Does nothing on CPU devices.
class GpuFeed {
 public:
  GpuFeed(const Job& job, const Machine& machine);

  void watch(PollSet& events) const;
  // Has a value when it has just passed readings on.
  std::optional<std::vector<GpuReading>> poll();

 private:
  struct Look {
    std::vector<GpuReading> gpus;
    Clock::duration cost{};
  };

  const Job& job_;
  const Machine& machine_;
  Instant start_ = Clock::now();
  Instant next_look_;
  Background<Look> reader_;
};

}  // namespace inspan

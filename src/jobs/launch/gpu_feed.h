#pragma once

#include <optional>
#include <vector>

#include "jobs/launch/gpu_reader.h"
#include "jobs/launch/job.h"

namespace inspan {

// Passes readings of the GPUs on to one job's keeper. Does nothing on CPU devices.
class GpuFeed {
 public:
  GpuFeed(const Job& job, GpuReader& reader, Clock::duration longest_pause);

  void watch(PollSet& events) const;
  // Has a value when it has just passed readings on.
  std::optional<std::vector<GpuReading>> poll();

 private:
  const Job& job_;
  GpuReader& reader_;
  Clock::duration longest_pause_;
  Bytes share_;
  Instant start_ = Clock::now();
  Instant next_look_;
  Instant asked_at_ = never;
};

}  // namespace inspan

#pragma once

#include <set>
#include <vector>

#include "jobs/diagnose/sample.h"
#include "machine/device/machine.h"
#include "machine/os/background.h"

namespace inspan {

// Reads the GPUs for all jobs of one launcher. It does so on another thread, so that a slow or hung
// driver keeps the launcher neither from taking signals nor from starting and ending jobs.
class GpuReader {
 public:
  struct Look {
    Instant started;
    std::vector<GpuReading> gpus;  // with no claims
    Clock::duration cost{};        // in CPU time
  };

  // `machine` outlives it.
  explicit GpuReader(const Machine& machine) : machine_(machine) {}

  const Machine& machine() const { return machine_; }
  bool has_gpus() const { return machine_.kind() == DeviceKind::gpu; }

  // The next look will have the sensors of the `leased` GPUs. Beside the pool's GPUs, it will cover
  // those that `processes` may have strayed to.
  void ask(std::span<const int> leased, std::span<const pid_t> processes);
  void watch(PollSet& events) const { work_.watch(events); }
  // Call it before the jobs are polled.
  void poll();
  const Look& last() const { return last_; }

 private:
  void start_if_asked();

  const Machine& machine_;
  std::set<int> leased_;
  std::vector<pid_t> processes_;
  Look last_;
  Background<Look> work_;
};

}  // namespace inspan

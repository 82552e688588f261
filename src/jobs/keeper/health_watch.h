#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "jobs/job/health_report.h"
#include "jobs/job/protocol.h"
#include "jobs/keeper/stall_policy.h"
#include "machine/os/background.h"

namespace inspan {

// The keeper's running diagnosis of its job. It samples on another thread, so that a process that
// is stuck on a dead mount cannot hold up the keeper.
class HealthWatch {
 public:
  explicit HealthWatch(const KeeperSpec& spec);

  void take_gpus(GpuUpdate update);
  void watch(PollSet& events) const;
  // `ranks` maps process ids to ranks. Returns whether `last_progress` is up to date: just after a
  // sample, or while one hangs, as it does when the job hangs on a dead mount.
  bool poll(const std::map<pid_t, int>& ranks, const StallPolicy& stalls);
  Instant last_progress() const { return last_progress_; }
  // Where each process was at the last sample.
  std::string stacks() const;
  // Once the job's processes have been waited for.
  Usage usage() const;

 private:
  struct Records;
  struct Look {
    Diagnosis diagnosis;
    Instant last_progress;
    std::vector<ProcessReading> processes;
    Usage usage;
    Clock::duration cost{};
    Instant ended;
  };

  void start_look(const std::map<pid_t, int>& ranks, const StallPolicy& stalls);
  void publish(Fd report);

  bool on_gpus_;
  std::string trial_;
  Instant start_ = Clock::now();
  Instant next_look_;
  Instant last_progress_ = start_;
  std::vector<ProcessReading> processes_;
  GpuUpdate gpu_update_;
  Instant gpus_expire_;
  Usage usage_;
  Fd report_;
  std::shared_ptr<Records> records_;
  Background<Look> sampler_;
};

}  // namespace inspan

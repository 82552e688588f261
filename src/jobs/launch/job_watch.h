#pragma once

#include <optional>
#include <set>
#include <string>

#include "jobs/launch/gpu_feed.h"
#include "jobs/launch/idle_clock.h"
#include "jobs/launch/misuse_watch.h"
#include "jobs/launch/share_watch.h"

namespace inspan {

// What a job has asked of its GPUs so far.
struct JobLoad {
  Bytes peak_memory = 0;      // on any one of them
  Bytes capacity = 0;         // of the smallest
  Seconds watched{};          // since it first used them
  Seconds busy{};             // of that, on average over them
  double cores = 0;           // that it has used on average
  std::size_t most_jobs = 1;  // of ours that were on its devices at once
  bool had_company = false;   // of those, or of other shares
};

// All that a launcher does with readings of a running job's devices.
class JobWatch {
 public:
  // `given` is as for MisuseWatch.
  JobWatch(const Job& job, const JobOptions& options, GpuReader& gpus, std::set<std::string>& given,
           const Notify& warn);

  void watch(PollSet& events) const;
  void look_if_due();
  // Completes the result.
  void job_ended(JobResult& result);
  const JobLoad& load() const { return load_; }

 private:
  void look_at_gpus(std::span<const GpuReading> gpus, Lease& lease);
  void look_at_cores();
  void judge_idleness(bool works);

  const Job& job_;
  GpuReader& gpus_;
  std::set<std::string>& given_;
  Notify warn_;
  TroubleHandler on_trouble_;
  Instant start_ = Clock::now();
  IdleClock idle_;
  GpuFeed feed_;
  MisuseWatch misuse_;
  std::optional<ShareWatch> shares_;
  Instant next_core_look_;
  Seconds cpu_time_{};
  Instant last_gpu_look_ = start_;
  JobLoad load_;
};

}  // namespace inspan

#pragma once

#include <set>
#include <string>

#include "base/error.h"
#include "jobs/launch/job.h"

namespace inspan {

// Warns about a job that does not use its devices as it was launched to: ranks that never meet,
// ranks that all pick one GPU, or work on a GPU outside the lease.
class MisuseWatch {
 public:
  // `given` holds the kinds of warning that were given or settled already. The trials of a search
  // share one, so that each is said once.
  MisuseWatch(const Job& job, std::set<std::string>& given, Notify warn);

  void watch(PollSet& events) const;
  void look_if_due();
  // `processes` are the job's.
  void look_at_gpus(std::span<const GpuReading> gpus, std::span<const pid_t> processes);
  void job_succeeded();

 private:
  bool is_meeting_in_doubt() const;
  void look_for_meeting(bool last_chance);
  void warn_once(const std::string& kind, const std::optional<std::string>& warning);

  const Job& job_;
  std::set<std::string>& given_;
  Notify warn_;
  std::optional<MeetingNotice> notice_;
  Instant start_;
  Instant next_look_;
  Instant horovod_started_ = never;
  bool has_horovod_ = false;
};

}  // namespace inspan

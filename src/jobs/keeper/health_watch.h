#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "jobs/diagnose/finding.h"
#include "jobs/job/protocol.h"
#include "machine/os/background.h"

namespace inspan {

// The keeper's running diagnosis of its job. It samples on another thread, so that a process that
// is stuck on a dead mount cannot hold up the keeper.
class HealthWatch {
 public:
  explicit HealthWatch(const KeeperSpec& spec);

  void hear(GpuUpdate news);
  void watch(PollSet& events) const;
  // `ranks` maps process ids to ranks.
  void poll(const std::map<pid_t, int>& ranks);
  // Once the job's processes have been waited for.
  Usage usage() const;

 private:
  struct Records;
  struct Look {
    std::string report;
    Usage usage;
    Clock::duration cost{};
  };

  void publish(const std::string& report);

  bool on_gpus_;
  std::string trial_;
  Instant start_ = Clock::now();
  Instant next_look_;
  GpuUpdate news_;
  Instant news_expires_;
  Usage usage_;
  Fd report_;
  std::shared_ptr<Records> records_;
  Background<Look> sampler_;
};

struct HealthReport {
  Diagnosis diagnosis;
  std::string trial;  // its number, in a search
};

// A keeper's latest. Absent before its first, once it is overdue, and for another user's keeper.
std::optional<HealthReport> read_health_report(pid_t keeper);

}  // namespace inspan

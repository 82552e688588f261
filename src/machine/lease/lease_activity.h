#pragma once

#include <map>
#include <optional>
#include <string>

#include "machine/lease/lease_folder.h"

namespace inspan {

// When devices last ran something, by their UUIDs.
using IdleTimes = std::map<std::string, WallTime>;

// What one lease's GPUs do, as its jobs see it. Those that are idle are posted for all to see.
class LeaseActivity {
 public:
  LeaseActivity() = default;
  LeaseActivity(Path folder, std::string lease_id)
      : folder_(std::move(folder)), lease_id_(std::move(lease_id)) {}

  // `is_at_work` is about the job that reports, and `load` about the whole GPU, from 0 to 1.
  void note(const std::string& uuid, bool is_at_work, std::optional<double> load);
  // The mean over its GPUs, at their latest readings.
  std::optional<double> load() const;
  LockedRecord* notice() { return notice_ ? &*notice_ : nullptr; }

 private:
  void post();

  Path folder_;
  std::string lease_id_;
  WallTime start_ = WallClock::now();
  IdleTimes last_work_;
  IdleTimes idle_;
  std::map<std::string, double> loads_;
  std::optional<LockedRecord> notice_;
};

// Only of those that have been idle for a few seconds. `owner` is the lease's.
IdleTimes read_idle_times(const LeaseFolder& folder, const std::string& lease_id, uid_t owner);

}  // namespace inspan

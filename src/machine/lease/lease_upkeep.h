#pragma once

#include <memory>
#include <vector>

#include "machine/lease/lease.h"
#include "machine/lease/usage_log.h"
#include "machine/os/poll_set.h"

namespace inspan {

// Looks after one launcher's leases for as long as they live: it keeps their files from a cleaner
// of /tmp, and logs their use.
class LeaseUpkeep {
 public:
  // Nested leases are not logged, since the lease around them is.
  LeaseUpkeep(Path folder, DeviceKind kind, bool is_logged)
      : folder_(std::move(folder)), kind_(kind), is_logged_(is_logged) {}
  LeaseUpkeep(const LeaseUpkeep&) = delete;
  LeaseUpkeep& operator=(const LeaseUpkeep&) = delete;
  ~LeaseUpkeep();

  void add(const std::shared_ptr<Lease>& lease);
  // For the time up to now in which we held nothing and waited for devices.
  void note_wait(Seconds time);

  void watch(PollSet& events);
  void poll();

 private:
  struct Held {
    std::weak_ptr<Lease> lease;
    double devices = 0;
    std::optional<double> load;
  };

  void count_time();
  void log();
  void listen();
  void restore_if_need_be();

  Path folder_;
  DeviceKind kind_;
  bool is_logged_;
  std::vector<Held> held_;
  Fd inotify_;
  Instant next_touch_ = never;
  Instant restore_at_ = never;
  DeviceUse use_;
  bool is_first_wait_ = true;
  Instant start_ = Clock::now();
  Instant counted_to_ = start_;
  Instant logged_to_ = start_;
};

}  // namespace inspan

#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "machine/lease/device_finder.h"
#include "machine/lease/lease_upkeep.h"
#include "machine/lease/pool.h"
#include "machine/lease/queue_place.h"
#include "machine/lease/release_watch.h"

namespace inspan {

struct LeaseRequest {
  Demand demand;
  std::string command;  // shown to other users
  std::optional<Clock::duration> max_wait;
  std::string job;  // as in LeaseRecord
};

// The ticket for a request, with no place yet. Throws if the request could never be met.
Ticket wish_for(const Pool& pool, const LeaseRequest& request);

// Gets leases from a pool, one after another, and holds a place in the queue while it cannot.
class Waiter {
 public:
  // `pool` and `place` outlive it. The place may be in the queue already.
  Waiter(const Pool& pool, LeaseRequest request, QueuePlace& place);
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { leave(); }

  // Takes all the devices or none, and waits only for the driver, for at most `patience`. After a
  // failure we are in the queue, and have to try again whenever `is_worth_retrying`, or `leave`.
  std::shared_ptr<Lease> try_acquire(std::chrono::milliseconds patience = 250ms);
  // Straight after a success: the same among the devices that were free then, which saves asking
  // the driver again.
  std::shared_ptr<Lease> try_acquire_another();
  // These keep its place. From now on it takes none of the devices with these indices.
  void avoid(const std::set<int>& indices);
  // From now on it takes whole devices, or what the request says.
  void want_whole(bool whole);
  void leave();

  void watch(PollSet& events) const;
  bool is_worth_retrying();

  // After a failure, when we have nothing else to do: says what is in the way, if that is news.
  // Throws once the request's `max_wait` has passed, or too many devices have been lost.
  void keep_waiting(const Notify& notify);
  bool has_said_why() const { return !last_explanation_.empty(); }

  // For the leases that it has got. It needs a turn in the loop for as long as any of them lives.
  LeaseUpkeep& upkeep() { return upkeep_; }

 private:
  std::shared_ptr<Lease> take_or_queue();
  std::shared_ptr<Lease> take(const std::vector<Device>& devices);
  void note_lease(const LeaseFolder& folder, const LeaseRecord& record);
  std::string explain() const;
  void wait_for_driver(Clock::duration waited, const Notify& notify);

  const Pool& pool_;
  LeaseRequest request_;
  QueuePlace& place_;
  ReleaseWatch release_watch_;
  LeaseUpkeep upkeep_;
  DeviceFinder finder_;
  DeviceChoice last_;
  std::optional<Instant> idle_since_;
  std::string last_explanation_;
  Instant quiet_until_;
  Instant hopeless_at_;  // a driver may give one bad answer
};

}  // namespace inspan

#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "machine/lease/device_finder.h"
#include "machine/lease/lease.h"
#include "machine/lease/pool.h"
#include "machine/lease/release_watch.h"
#include "machine/lease/ticket.h"

namespace inspan {

struct LeaseRequest {
  Demand demand;
  std::string command;  // shown to other users
  std::optional<Clock::duration> max_wait;
};

// Gets leases from a pool, one after another, and holds a place in the queue while it cannot.
class Waiter {
 public:
  // `pool` outlives it. Throws if the request could never be met.
  Waiter(const Pool& pool, LeaseRequest request);

  // Takes all the devices or none, and waits only for the driver, for at most `patience`. After a
  // failure we are in the queue, and have to try again whenever `is_worth_retrying`, or `leave`.
  std::optional<Lease> try_acquire(std::chrono::milliseconds patience = 250ms);
  // Straight after a success: the same among the devices that were free then, which saves asking
  // the driver again.
  std::optional<Lease> try_acquire_another();
  // From now on it takes none of the devices with these indices. It keeps its place.
  void avoid(const std::set<int>& indices);
  void leave() { posted_.reset(); }

  void watch(PollSet& events) const;
  bool is_worth_retrying() { return finder_.is_looking() || release_watch_.is_due(); }

  // After a failure, when we have nothing else to do: says what is in the way, if that is news.
  // Throws once the request's `max_wait` has passed, or too many devices have been lost.
  void keep_waiting(const Notify& notify);
  bool has_said_why() const { return !last_explanation_.empty(); }

 private:
  void renew_ticket();
  std::optional<Lease> take_or_queue(const LeaseFolder& folder);
  std::optional<Lease> take(const LeaseFolder& folder);
  std::string explain() const;
  void wait_for_driver(Clock::duration waited, const Notify& notify);

  const Pool& pool_;
  std::optional<Clock::duration> max_wait_;
  Ticket ticket_;
  std::optional<LockedRecord> posted_;
  ReleaseWatch release_watch_;
  DeviceFinder finder_;
  DeviceChoice last_;
  std::optional<Instant> idle_since_;
  std::string last_explanation_;
  Instant quiet_until_;
  Instant hopeless_at_;  // a driver may give one bad answer
};

}  // namespace inspan

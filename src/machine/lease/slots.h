#pragma once

#include <memory>
#include <vector>

#include "machine/lease/waiter.h"

namespace inspan {

// Which of one holder's leases must get no new job, so that those in `queue` get their devices: for
// each waiter, the least loaded ones that cover its demand.
struct LeaseLoad {
  std::vector<std::string> uuids;
  std::size_t jobs = 0;
};
std::vector<bool> leases_to_drain(std::span<const LeaseLoad> leases, std::span<const Ticket> queue);

// Gives the jobs of one search their leases, with several jobs on each if asked to. Jobs spread
// over all the devices that can be had before they are packed.
class Slots {
 public:
  // `pool` outlives it.
  Slots(const Pool& pool, const LeaseRequest& request, std::size_t jobs_per_lease);

  // Up to `wanted`, one for each job. With `is_idle` we have nothing else to do, so it says what it
  // waits for and may give up.
  std::vector<JobClaim> gather(std::size_t wanted, bool job_has_ended, bool is_idle,
                               const Notify& note);
  // Why the last `gather` that wanted any could not lease, as when files or disk space have run
  // out. Until there has been a first lease, `gather` throws instead.
  const std::optional<std::string>& failure() const { return failure_; }
  void set_jobs_per_lease(std::size_t count);
  // While this is set, `gather` gives at most one claim, on whole devices that it has to itself.
  void want_alone(bool alone);
  // No other job gets this lease.
  void keep_alone(const JobClaim& claim);
  // No new job gets the devices with these indices.
  void avoid(const std::set<int>& indices);
  // Leaves the queue unless some are `wanted`.
  void watch(PollSet& events, std::size_t wanted);
  void leave_queue() { waiter_.leave(); }
  void move_to(Rank rank) { place_.move_to(rank); }
  // Call it in every turn of the loop.
  void keep_leases() { waiter_.upkeep().poll(); }

 private:
  bool is_avoided(const Lease& lease) const;
  bool can_hold_more();
  std::shared_ptr<Lease> try_acquire(bool is_first);
  void pack(std::size_t wanted, std::vector<JobClaim>& offers);

  const Pool& pool_;
  QueuePlace place_;
  Waiter waiter_;
  std::size_t devices_per_lease_;
  std::set<int> avoided_;
  std::size_t jobs_per_lease_;
  struct Held {
    std::weak_ptr<Lease> lease;
    bool takes_more = true;
  };
  std::vector<Held> held_;
  bool wants_alone_ = false;
  std::shared_ptr<JobCounts> counts_ = std::make_shared<JobCounts>();
  Instant next_look_at_queue_;
  std::optional<std::string> failure_;
};

}  // namespace inspan

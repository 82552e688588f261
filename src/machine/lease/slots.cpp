#include "machine/lease/slots.h"

#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "machine/lease/queue_order.h"

namespace inspan {

std::vector<bool> leases_to_drain(std::span<const LeaseLoad> leases,
                                  std::span<const Ticket> queue) {
  std::vector<std::size_t> order(leases.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return leases[i].jobs; });
  std::vector<bool> draining(leases.size());
  for (const auto& waiter : queue) {
    std::size_t covered = 0;
    for (const std::size_t i : order) {
      if (waiter.stopped || covered >= waiter.demand.count || draining[i]) continue;
      const auto usable = std::ranges::count_if(leases[i].uuids, [&](const std::string& uuid) {
        return std::ranges::count(waiter.pool, uuid) > 0;
      });
      covered += usable;
      draining[i] = usable > 0;
    }
  }
  return draining;
}

Slots::Slots(const Pool& pool, const LeaseRequest& request, std::size_t jobs_per_lease)
    : pool_(pool),
      place_(pool.folder(), wish_for(pool, request), /*stands_in_line=*/false),
      waiter_(pool, request, place_),
      devices_per_lease_(request.demand.count),
      jobs_per_lease_(jobs_per_lease) {}

void Slots::avoid(const std::set<int>& indices) {
  if (std::exchange(avoided_, indices) != indices) waiter_.avoid(indices);
}

void Slots::set_jobs_per_lease(std::size_t count) {
  if (std::exchange(jobs_per_lease_, count) < count) next_look_at_queue_ = {};
}

void Slots::want_alone(bool alone) {
  if (std::exchange(wants_alone_, alone) != alone) next_look_at_queue_ = {};
  waiter_.want_whole(alone);
}

void Slots::keep_alone(const JobClaim& claim) {
  for (Held& held : held_) held.takes_more &= held.lease.lock().get() != &claim.lease();
}

bool Slots::is_avoided(const Lease& lease) const {
  return std::ranges::any_of(lease.devices(),
                             [&](const Device& device) { return avoided_.contains(device.index); });
}

bool Slots::can_hold_more() {
  std::erase_if(held_, [](const Held& held) { return held.lease.expired(); });
  if (place_.ticket().demand.share > 0) return true;
  std::set<int> taken = avoided_;
  for (const auto& held : held_) {
    for (const auto lease = held.lease.lock(); const auto& device : lease->devices())
      taken.insert(device.index);
  }
  return taken.size() + devices_per_lease_ <= pool_.devices().size();
}

std::shared_ptr<Lease> Slots::try_acquire(bool is_first) try {
  return is_first ? waiter_.try_acquire() : waiter_.try_acquire_another();
} catch (const Error& error) {
  if (counts_->empty()) throw;
  failure_ = error.what();
  return nullptr;
}

std::vector<JobClaim> Slots::gather(std::size_t wanted, bool job_has_ended, bool is_idle,
                                    const Notify& note) {
  std::vector<JobClaim> offers;
  const bool is_worth_trying = waiter_.is_worth_retrying() || job_has_ended || failure_;
  if (wanted > 0) failure_.reset();
  if (wants_alone_) wanted = std::min<std::size_t>(wanted, 1);
  while (is_worth_trying && offers.size() < wanted && can_hold_more()) {
    auto lease = try_acquire(offers.empty());
    if (!lease) {
      if (is_idle && offers.empty() && !failure_) waiter_.keep_waiting(note);
      break;
    }
    held_.push_back({lease});
    offers.emplace_back(lease, counts_);
  }
  const bool has_news = job_has_ended || !offers.empty() || Clock::now() >= next_look_at_queue_;
  if (jobs_per_lease_ > 1 && offers.size() < wanted && has_news) pack(wanted, offers);
  return offers;
}

void Slots::pack(std::size_t wanted, std::vector<JobClaim>& offers) {
  next_look_at_queue_ = Clock::now() + 500ms;
  if (wants_alone_) return;
  std::vector<std::shared_ptr<Lease>> leases;
  std::vector<LeaseLoad> loads;
  for (const auto& [held, takes_more] : held_) {
    if (held.expired() || !takes_more || is_avoided(*held.lock())) continue;
    LeaseLoad& load = loads.emplace_back(leases.emplace_back(held)->uuids());
    for (const auto& uuid : load.uuids) load.jobs = std::max(load.jobs, counts_->at(uuid));
  }
  auto queue = read_queue(LeaseFolder(pool_.folder()));
  std::erase_if(queue, [](const Ticket& ticket) { return ticket.pid == getpid(); });
  const auto draining = leases_to_drain(loads, queue);
  for (std::size_t i = 0; i < leases.size(); ++i) {
    // One that we have only just got was our turn, and is filled once.
    const bool is_new = std::ranges::any_of(
        offers, [&](const JobClaim& offer) { return &offer.lease() == leases[i].get(); });
    if (draining[i] && !is_new) loads[i].jobs = jobs_per_lease_;
  }
  while (offers.size() < wanted) {
    const auto lightest = std::ranges::min_element(loads, {}, &LeaseLoad::jobs);
    if (lightest == loads.end() || lightest->jobs >= jobs_per_lease_) return;
    ++lightest->jobs;
    offers.emplace_back(leases[lightest - loads.begin()], counts_);
  }
}

void Slots::watch(PollSet& events, std::size_t wanted) {
  waiter_.upkeep().watch(events);
  if (wanted > 0 && jobs_per_lease_ > 1) events.wake_at(next_look_at_queue_);
  if (wanted > 0 && can_hold_more()) {
    waiter_.watch(events);
  } else {
    waiter_.leave();
  }
}

}  // namespace inspan

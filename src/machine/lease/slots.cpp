#include "machine/lease/slots.h"

#include <unistd.h>

#include <algorithm>
#include <numeric>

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
      waiter_(pool, request),
      devices_per_lease_(request.demand.count),
      jobs_per_lease_(jobs_per_lease) {}

void Slots::avoid(const std::set<int>& indices) {
  if (std::exchange(avoided_, indices) != indices) waiter_.avoid(indices);
}

bool Slots::is_avoided(const Lease& lease) const {
  return std::ranges::any_of(lease.devices(),
                             [&](const Device& device) { return avoided_.contains(device.index); });
}

bool Slots::can_hold_more() {
  std::erase_if(held_, [](const auto& lease) { return lease.expired(); });
  std::set<int> taken = avoided_;
  for (const auto& held : held_) {
    for (const auto lease = held.lock(); const auto& device : lease->devices())
      taken.insert(device.index);
  }
  return taken.size() + devices_per_lease_ <= pool_.devices().size();
}

std::optional<Lease> Slots::try_acquire(bool is_first) try {
  return is_first ? waiter_.try_acquire() : waiter_.try_acquire_another();
} catch (const Error& error) {
  if (counts_->empty()) throw;
  failure_ = error.what();
  return std::nullopt;
}

std::vector<JobClaim> Slots::gather(std::size_t wanted, bool job_has_ended, bool is_idle,
                                    const Notify& note) {
  std::vector<JobClaim> offers;
  const bool is_worth_trying = waiter_.is_worth_retrying() || job_has_ended || failure_;
  if (wanted > 0) failure_.reset();
  while (is_worth_trying && offers.size() < wanted && can_hold_more()) {
    auto lease = try_acquire(offers.empty());
    if (!lease) {
      if (is_idle && offers.empty() && !failure_) waiter_.keep_waiting(note);
      break;
    }
    const auto shared = std::make_shared<const Lease>(std::move(*lease));
    held_.push_back(shared);
    offers.emplace_back(shared, counts_);
  }
  const bool has_news = job_has_ended || !offers.empty() || Clock::now() >= next_look_at_queue_;
  if (jobs_per_lease_ > 1 && offers.size() < wanted && has_news) pack(wanted, offers);
  return offers;
}

void Slots::pack(std::size_t wanted, std::vector<JobClaim>& offers) {
  next_look_at_queue_ = Clock::now() + 500ms;
  std::vector<std::shared_ptr<const Lease>> leases;
  std::vector<LeaseLoad> loads;
  for (const auto& held : held_) {
    if (held.expired() || is_avoided(*held.lock())) continue;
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
  if (wanted > 0 && jobs_per_lease_ > 1) events.wake_at(next_look_at_queue_);
  if (wanted > 0 && can_hold_more()) {
    waiter_.watch(events);
  } else {
    waiter_.leave();
  }
}

}  // namespace inspan

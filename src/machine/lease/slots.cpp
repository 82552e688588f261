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
      most_leases_(pool.devices().size() / request.demand.count),
      jobs_per_lease_(jobs_per_lease) {}

bool Slots::can_hold_more() {
  std::erase_if(held_, [](const auto& lease) { return lease.expired(); });
  return held_.size() < most_leases_;
}

std::vector<SharedLease> Slots::gather(std::size_t wanted, bool job_has_ended, bool is_idle,
                                       const Notify& note) {
  std::vector<SharedLease> offers;
  const bool is_worth_trying = waiter_.is_worth_retrying() || job_has_ended;
  while (is_worth_trying && offers.size() < wanted && can_hold_more()) {
    auto lease = offers.empty() ? waiter_.try_acquire() : waiter_.try_acquire_another();
    if (!lease) {
      if (is_idle && offers.empty()) waiter_.keep_waiting(note);
      break;
    }
    held_.push_back(offers.emplace_back(std::make_shared<Lease>(std::move(*lease))));
  }
  const bool has_news = job_has_ended || !offers.empty() || Clock::now() >= next_look_at_queue_;
  if (jobs_per_lease_ > 1 && offers.size() < wanted && has_news) pack(wanted, offers);
  return offers;
}

void Slots::pack(std::size_t wanted, std::vector<SharedLease>& offers) {
  next_look_at_queue_ = Clock::now() + 500ms;
  std::vector<SharedLease> leases;
  std::vector<LeaseLoad> loads;
  for (const auto& held : held_) {
    if (held.expired()) continue;
    loads.push_back({.jobs = static_cast<std::size_t>(held.use_count())});
    for (const auto& device : leases.emplace_back(held)->devices())
      loads.back().uuids.push_back(device.uuid);
  }
  auto queue = read_queue(LeaseFolder(pool_.folder()));
  std::erase_if(queue, [](const Ticket& ticket) { return ticket.pid == getpid(); });
  const auto draining = leases_to_drain(loads, queue);
  for (std::size_t i = 0; i < leases.size(); ++i) {
    // One that we have only just got was our turn, and is filled once.
    if (draining[i] && std::ranges::count(offers, leases[i]) == 0) loads[i].jobs = jobs_per_lease_;
  }
  while (offers.size() < wanted) {
    const auto lightest = std::ranges::min_element(loads, {}, &LeaseLoad::jobs);
    if (lightest == loads.end() || lightest->jobs >= jobs_per_lease_) return;
    ++lightest->jobs;
    offers.push_back(leases[lightest - loads.begin()]);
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

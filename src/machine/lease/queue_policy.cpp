#include "machine/lease/queue_policy.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace inspan {
namespace {

bool is_in_pool(const DeviceState& state, const Ticket& ticket) {
  return std::ranges::count(ticket.pool, state.device.uuid) > 0;
}

bool has_passed(const DeviceState& state, const Ticket& ticket) {
  if (state.availability != Availability::leased || !is_in_pool(state, ticket)) return false;
  // A lease without a record is one that is being taken just now.
  if (!state.is_shared()) return !state.lease || state.lease->since >= ticket.since;
  if (state.outsiders && !ticket.demand.allow_busy) return false;
  Bytes earlier = 0;
  for (const HeldShare& share : state.shares)
    earlier += share.lease.since < ticket.since ? share.taken() : 0;
  return ticket.demand.share == 0 ? earlier == 0
                                  : earlier + ticket.demand.share <= state.device.memory;
}

// Shared devices first, the fullest first.
std::vector<std::size_t> packing_order(std::span<const DeviceState> states) {
  std::vector<std::size_t> order(states.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) {
    return states[i].is_shared() ? states[i].room() : UINT64_MAX;
  });
  return order;
}

struct Reservations {
  std::vector<const Ticket*> kept;
  std::vector<const Ticket*> starting;  // they can have all of their devices now
};

// Returns whether the waiter can have all of its devices now.
bool reserve_for(const Ticket& waiter, std::span<const DeviceState> states,
                 std::span<const std::size_t> packing, std::vector<const Ticket*>& kept) {
  const auto is_open = [&](const DeviceState& state) { return can_take(state, waiter); };
  const auto is_in_reach = [&](const DeviceState& state) {
    return is_open(state) || has_passed(state, waiter);
  };
  std::size_t wanted = waiter.demand.count;
  const auto keep = [&](std::size_t i, bool is_wanted) {
    if (wanted == 0 || kept[i] != nullptr || !is_wanted) return;
    kept[i] = &waiter;
    --wanted;
  };
  const std::size_t in_reach = std::ranges::count_if(states, is_in_reach);
  if (in_reach >= wanted) {
    for (const std::size_t i : packing) keep(i, is_open(states[i]));
    if (wanted == 0) return true;
    // By index, since a choice that changes would drain none of them.
    for (std::size_t i = 0; i < states.size(); ++i)
      keep(i, states[i].is_shared() && is_in_reach(states[i]));
    return false;
  }
  const auto can_drain = [&](const DeviceState& state) {
    return state.is_shared() && !state.outsiders && is_in_pool(state, waiter) &&
           !is_in_reach(state);
  };
  wanted -= in_reach;
  if (waiter.demand.share > 0 || std::cmp_less(std::ranges::count_if(states, can_drain), wanted))
    return false;
  for (std::size_t i = 0; i < states.size(); ++i) keep(i, can_drain(states[i]));
  return false;
}

bool is_in_same_line(const Ticket& a, const Ticket& b) {
  return !a.line.empty() && a.line == b.line && a.owner == b.owner;
}

Reservations reserve(std::span<const DeviceState> states, std::span<const Ticket> queue) {
  Reservations all{.kept = std::vector<const Ticket*>(states.size())};
  const auto packing = packing_order(states);
  std::vector<const Ticket*> blocked;
  for (const auto& waiter : queue) {
    const auto holds_it_up = [&](const Ticket* other) { return is_in_same_line(*other, waiter); };
    if (waiter.stopped || std::ranges::any_of(blocked, holds_it_up)) continue;
    (reserve_for(waiter, states, packing, all.kept) ? all.starting : blocked).push_back(&waiter);
  }
  return all;
}

// Busy devices, pairs of different models, the longest link, and the sum of links.
using Cost = std::array<int, 4>;

class Chooser {
 public:
  Chooser(std::vector<const DeviceState*> candidates, const Distance& distance)
      : candidates_(std::move(candidates)),
        distance_(distance),
        known_(candidates_.size() * candidates_.size(), -1) {}

  // Grows a group greedily from each candidate in turn. Among equals the lowest indices win.
  std::vector<Device> choose(std::size_t count) {
    std::vector<std::size_t> best(count);
    std::iota(best.begin(), best.end(), 0);
    std::optional<Cost> best_cost;
    for (std::size_t seed = 0; count < candidates_.size() && seed < candidates_.size(); ++seed) {
      std::vector<std::size_t> group{seed};
      Cost cost = cost_with({}, {}, seed);
      while (group.size() < count) cost = grow(group, cost);
      if (best_cost && cost >= *best_cost) continue;
      best = group;
      best_cost = cost;
      if (cost == Cost{}) break;
    }
    std::ranges::sort(best);
    std::vector<Device> devices;
    for (const std::size_t member : best) devices.push_back(candidates_[member]->device);
    return devices;
  }

 private:
  Cost grow(std::vector<std::size_t>& group, const Cost& cost) {
    std::pair<Cost, std::size_t> best{{INT32_MAX}, 0};
    for (std::size_t next = 0; next < candidates_.size(); ++next) {
      if (std::ranges::count(group, next) == 0) {
        best = std::min(best, std::pair(cost_with(cost, group, next), next));
      }
    }
    group.push_back(best.second);
    return best.first;
  }

  Cost cost_with(Cost cost, std::span<const std::size_t> group, std::size_t next) {
    const Device& device = candidates_[next]->device;
    cost[0] += candidates_[next]->availability == Availability::busy ? 1 : 0;
    for (const std::size_t member : group) {
      const Device& other = candidates_[member]->device;
      int& link = known_[(std::min(member, next) * candidates_.size()) + std::max(member, next)];
      if (link < 0) link = distance_(device, other);
      cost[1] += device.name != other.name ? 1 : 0;
      cost[2] = std::max(cost[2], link);
      cost[3] += link;
    }
    return cost;
  }

  std::vector<const DeviceState*> candidates_;
  const Distance& distance_;
  std::vector<int> known_;
};

}  // namespace

bool has_memory_for(const DeviceState& state, const Demand& demand) {
  const auto& used = state.occupancy.memory_used;
  const auto& total = state.occupancy.memory_total;
  return !used || !total || *total - std::min(*used, *total) >= demand.min_memory;
}

bool can_take(const DeviceState& state, const Ticket& ticket) {
  const Demand& demand = ticket.demand;
  const bool open = state.availability == Availability::free ||
                    (state.availability == Availability::busy && demand.allow_busy &&
                     state.occupancy.mode != ComputeMode::exclusive_process) ||
                    (state.availability == Availability::leased && state.is_shared() &&
                     demand.share > 0 && (!state.outsiders || demand.allow_busy));
  return open && is_in_pool(state, ticket) && has_memory_for(state, demand) &&
         (demand.share == 0 || state.room() >= demand.share);
}

std::vector<const Ticket*> reservations(std::span<const DeviceState> states,
                                        std::span<const Ticket> queue) {
  return reserve(states, queue).kept;
}

std::vector<Device> place(std::span<const DeviceState> states, std::span<const Ticket> ahead,
                          const Ticket& ticket, const Distance& distance) {
  // A line's jobs start one after another, so that other users get their turns in between.
  const auto goes_first = [&](const Ticket& other) {
    return !other.stopped && is_in_same_line(other, ticket);
  };
  if (std::ranges::any_of(ahead, goes_first)) return {};
  const auto [kept, starting] = reserve(states, ahead);
  // In a moment, there may be room beside a sharer. And behind one of our own in a line, others may
  // sleep that have no tickets yet.
  const auto is_to_wait_for = [&](const Ticket* other) {
    return (other->demand.share > 0 && ticket.demand.share > 0) ||
           (other->owner == ticket.owner && !other->line.empty());
  };
  if (std::ranges::any_of(starting, is_to_wait_for)) return {};
  std::vector<Device> chosen;
  std::vector<const DeviceState*> whole;
  for (const std::size_t i : packing_order(states)) {
    if (kept[i] != nullptr || !can_take(states[i], ticket)) continue;
    if (!states[i].is_shared()) {
      whole.push_back(&states[i]);
    } else if (chosen.size() < ticket.demand.count) {
      chosen.push_back(states[i].device);
    }
  }
  const std::size_t missing = ticket.demand.count - chosen.size();
  if (whole.size() < missing) return {};
  if (missing > 0)
    std::ranges::copy(Chooser(std::move(whole), distance).choose(missing),
                      std::back_inserter(chosen));
  std::ranges::sort(chosen, {}, &Device::index);
  return chosen;
}

}  // namespace inspan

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
  // A lease without a record is one that is being taken just now.
  return state.availability == Availability::leased && is_in_pool(state, ticket) &&
         (!state.lease || state.lease->since >= ticket.since);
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
  const bool open = state.availability == Availability::free ||
                    (state.availability == Availability::busy && ticket.demand.allow_busy &&
                     state.occupancy.mode != ComputeMode::exclusive_process);
  return open && is_in_pool(state, ticket) && has_memory_for(state, ticket.demand);
}

std::vector<const Ticket*> reservations(std::span<const DeviceState> states,
                                        std::span<const Ticket> queue) {
  std::vector<const Ticket*> kept(states.size());
  for (const auto& waiter : queue) {
    const auto within_reach = [&](const DeviceState& state) {
      return can_take(state, waiter) || has_passed(state, waiter);
    };
    std::size_t wanted = waiter.demand.count;
    if (waiter.stopped || std::cmp_less(std::ranges::count_if(states, within_reach), wanted))
      continue;
    for (std::size_t i = 0; i < states.size() && wanted > 0; ++i) {
      if (kept[i] != nullptr || !can_take(states[i], waiter)) continue;
      kept[i] = &waiter;
      --wanted;
    }
  }
  return kept;
}

std::vector<Device> place(std::span<const DeviceState> states, std::span<const Ticket> ahead,
                          const Ticket& ticket, const Distance& distance) {
  const auto kept = reservations(states, ahead);
  std::vector<const DeviceState*> candidates;
  for (std::size_t i = 0; i < states.size(); ++i) {
    if (kept[i] == nullptr && can_take(states[i], ticket)) candidates.push_back(&states[i]);
  }
  if (candidates.size() < ticket.demand.count) return {};
  return Chooser(std::move(candidates), distance).choose(ticket.demand.count);
}

}  // namespace inspan

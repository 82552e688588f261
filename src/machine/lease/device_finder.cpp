#include "machine/lease/device_finder.h"

#include <algorithm>
#include <system_error>

#include "machine/lease/queue_order.h"
#include "machine/lease/queue_policy.h"

namespace inspan {

DeviceChoice choose_among(std::vector<DeviceState> states, const Machine& machine,
                          const LeaseFolder& folder, const Ticket& ticket) {
  DeviceChoice choice{.states = std::move(states), .seen_at = Clock::now()};
  const auto is_open = [&](const DeviceState& state) { return can_take(state, ticket); };
  if (std::ranges::none_of(choice.states, is_open)) return choice;
  choice.queue = read_queue(folder);
  choice.ahead_count =
      std::ranges::find(choice.queue, ticket.id, &Ticket::id) - choice.queue.begin();
  const auto distance = [&](const Device& a, const Device& b) { return machine.distance(a, b); };
  choice.chosen = place(choice.states, choice.ahead(), ticket, distance);
  choice.seen_at = Clock::now();
  return choice;
}

std::optional<DeviceChoice> DeviceFinder::look(const Pool& pool, const Ticket& ticket,
                                               std::chrono::milliseconds patience) {
  const auto find = [machine = pool.machine(), path = pool.folder(), caller = pool.caller(),
                     enclosing_share = pool.enclosing_share(), ticket] {
    const LeaseFolder folder(path);
    auto states = survey(machine, folder, caller, ticket.demand.share);
    // Inside a share there is only that much to share out, whatever else is on the GPU.
    for (auto& state : enclosing_share > 0 ? std::span(states) : std::span<DeviceState>()) {
      state.device.memory = enclosing_share;
      state.occupancy.memory_used.reset();
      state.outsiders.reset();
    }
    return choose_among(std::move(states), machine, folder, ticket);
  };
  if (pool.machine().kind() == DeviceKind::cpu) return find();
  if (is_looking()) {
    // Nobody may have asked for it since, and an outside process may have come meanwhile.
    if (auto late = work_.take(); !late || Clock::now() < late->seen_at + 1s) return late;
  }
  try {
    work_.start(find);
  } catch (const std::system_error&) {
    return find();  // no thread is to be had
  }
  return work_.take(patience);
}

}  // namespace inspan

#include "machine/lease/device_finder.h"

#include <algorithm>
#include <system_error>

#include "machine/lease/queue_policy.h"

namespace inspan {

DeviceChoice choose_among(std::vector<DeviceState> states, const Machine& machine,
                          const LeaseFolder& folder, const Ticket& ticket) {
  DeviceChoice choice{.ahead = read_queue(folder), .states = std::move(states)};
  auto& ahead = choice.ahead;
  ahead.erase(std::ranges::find(ahead, ticket.id, &Ticket::id), ahead.end());
  const auto distance = [&](const Device& a, const Device& b) { return machine.distance(a, b); };
  choice.chosen = place(choice.states, ahead, ticket, distance);
  choice.seen_at = Clock::now();
  return choice;
}

std::optional<DeviceChoice> DeviceFinder::look(const Pool& pool, const Ticket& ticket,
                                               std::chrono::milliseconds patience) {
  const auto find = [machine = pool.machine(), path = pool.folder(), caller = pool.caller(),
                     ticket] {
    const LeaseFolder folder(path);
    return choose_among(survey(machine, folder, caller), machine, folder, ticket);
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

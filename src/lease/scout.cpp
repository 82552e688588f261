#include "lease/scout.h"

#include <algorithm>
#include <system_error>

#include "lease/placement.h"

namespace inspan {
namespace {

Prospect find_prospect(Machine machine, const Path& lease_folder, const Ticket& ticket) {
  const LeaseFolder folder(lease_folder);
  Prospect prospect{.ahead = read_queue(folder), .states = survey(machine, folder)};
  auto& ahead = prospect.ahead;
  ahead.erase(std::ranges::find(ahead, ticket.id, &Ticket::id), ahead.end());
  const auto distance = [&](const Device& a, const Device& b) { return machine.distance(a, b); };
  prospect.chosen = place(prospect.states, ahead, ticket, distance);
  if (!prospect.chosen.empty()) machine.rescan();
  prospect.all = machine.devices();
  prospect.seen_at = Clock::now();
  return prospect;
}

}  // namespace

std::optional<Prospect> Scout::look(const Pool& pool, const Ticket& ticket,
                                    std::chrono::milliseconds patience) {
  const auto find = [machine = pool.machine(), folder = pool.folder(), ticket] {
    return find_prospect(machine, folder, ticket);
  };
  if (pool.machine().kind() == DeviceKind::cpu) return find();
  if (is_out()) {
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

#include "machine/lease/device_state.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "machine/lease/claim_table.h"
#include "machine/os/host.h"
#include "machine/os/proc.h"

namespace inspan {

namespace {

// Who holds a device, by its lock file, the claims and the records. A cleaner may have removed the
// first and the last, and release 0.1.0 makes no claims.
DeviceState holders_of(const Device& device, const LeaseFolder& folder, const ClaimTable& table,
                       std::span<const LeaseRecord> leases) {
  DeviceState state{.device = device};
  if (device.uuid.empty()) return state;
  const Claimed claimed = table.on(device.uuid);
  bool is_whole = claimed.is_whole;
  try {
    is_whole = folder.is_held(device.uuid) || is_whole;
  } catch (const Error& error) {
    state.reason = error.what();
  }
  for (const auto& lease : leases) {
    if (std::ranges::count(lease.uuids, device.uuid) == 0) continue;
    if (lease.share == 0) state.lease = lease;
    if (lease.share > 0) state.shares.push_back({lease});
    state.shared += lease.share;
  }
  std::ranges::sort(state.shares, {}, [](const HeldShare& share) { return share.lease.since; });
  state.shared = std::max(state.shared, claimed.shared);
  if (is_whole || state.lease) {
    state.shares.clear();
    state.shared = 0;
  }
  if (is_whole || state.lease || state.is_shared()) state.availability = Availability::leased;
  return state;
}

void find_users_of_shares(DeviceState& state) {
  for (const auto& process : state.occupancy.processes.value_or(std::vector<GpuProcess>())) {
    const auto ancestors = process.computes ? ancestors_of(process.pid) : std::vector<pid_t>();
    // One that we cannot see, as in a container, may be anybody's.
    if (ancestors.empty()) continue;
    std::vector<HeldShare*> owners;
    for (HeldShare& share : state.shares) {
      if (std::ranges::count(ancestors, share.lease.pid) > 0) owners.push_back(&share);
    }
    const Bytes memory = process.memory.value_or(0);
    if (owners.empty()) state.outsiders = state.outsiders.value_or(0) + memory;
    // A search may have several, and then they count alike.
    for (HeldShare* share : owners)
      share->used = share->used.value_or(0) + (memory / owners.size());
  }
}

void add_occupancy(DeviceState& state, const Occupancy& occupancy) {
  state.occupancy = occupancy;
  if (state.device.problem.empty()) state.device.problem = occupancy.problem;
  if (state.reason.empty()) state.reason = why_unavailable(state.device.problem, occupancy.mode);
  if (!state.reason.empty()) {
    state.availability = Availability::unavailable;
  } else if (state.is_shared()) {
    find_users_of_shares(state);
  } else if (const auto reason = why_busy(occupancy);
             reason && state.availability == Availability::free) {
    state.availability = Availability::busy;
    state.reason = *reason;
  }
}

}  // namespace

std::string_view to_string(Availability availability) {
  constexpr std::array names{"free", "leased", "busy", "unavailable"};
  return names[static_cast<std::size_t>(availability)];
}

std::vector<const LeaseRecord*> DeviceState::leases() const {
  std::vector<const LeaseRecord*> all;
  if (lease) all.push_back(&*lease);
  for (const HeldShare& share : shares) all.push_back(&share.lease);
  return all;
}

Bytes DeviceState::room() const {
  // What the driver and a desktop hold is not taken from anybody's share.
  constexpr Bytes slack = gibibyte;
  Bytes promised = shared + outsiders.value_or(0);
  for (const HeldShare& share : shares) promised += share.taken() - share.lease.share;
  const Bytes used = occupancy.includes_windows ? 0 : occupancy.memory_used.value_or(0);
  const Bytes capacity = device.memory.value_or(0);
  return capacity - std::min(capacity, std::max(promised, std::max(used, slack) - slack));
}

std::vector<DeviceState> survey(const Machine& machine, const LeaseFolder& folder, int caller,
                                Bytes share) {
  const auto leases = live_leases(folder);
  const ClaimTable table(folder.path());
  std::vector<DeviceState> states;
  for (const auto& device : machine.devices())
    states.push_back(holders_of(device, folder, table, leases));
  const auto is_taken = [&](const DeviceState& state) {
    return state.availability == Availability::leased &&
           (share == 0 || !state.is_shared() || state.room() < share);
  };
  std::vector<Occupancy> occupancies(states.size());
  if (!std::ranges::all_of(states, is_taken)) {
    machine.ask_at_once(states.size(), [&](std::size_t i) {
      const int index = states[i].device.index;
      // A leased GPU matters only if it is lost, which changes the numbers of the others.
      occupancies[i] =
          is_taken(states[i])
              ? Occupancy{.problem = machine.driver().occupancy(index, Detail::problem).problem}
              : machine.driver().occupancy(index, share > 0 ? Detail::all : Detail::availability);
      if (auto& processes = occupancies[i].processes) {
        for (auto& process : *processes)
          process.computes = process.computes && process.pid != caller;
      }
    });
  }
  for (std::size_t i = 0; i < states.size(); ++i) add_occupancy(states[i], occupancies[i]);
  return states;
}

DeviceState survey(const Device& device, const Occupancy& occupancy, const LeaseFolder& folder) {
  return survey({.devices = {{device, occupancy}}}, folder).front();
}

std::vector<DeviceState> survey(const Readings& readings, const LeaseFolder& folder) {
  const auto leases = live_leases(folder);
  const ClaimTable table(folder.path());
  std::vector<DeviceState> states;
  for (const auto& [device, occupancy, sensors] : readings.devices)
    add_occupancy(states.emplace_back(holders_of(device, folder, table, leases)), occupancy);
  return states;
}

std::string describe(const DeviceState& state) {
  const auto word = to_string(state.availability);
  if (!state.reason.empty()) return fmt::format("{}: {}", word, state.reason);
  if (state.is_shared()) {
    return fmt::format("shared by {}, with {} left{}",
                       count_of(std::max<std::size_t>(state.shares.size(), 1), "job"),
                       format_bytes(state.room()),
                       state.outsiders ? "; a process outside Inspan computes on it too" : "");
  }
  if (!state.lease) return std::string(word);
  return fmt::format("{} by {} (pid {}: {})", word, user_name(state.lease->owner), state.lease->pid,
                     shorten(state.lease->command, 60));
}

}  // namespace inspan

#include "machine/lease/device_state.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/terminal_text.h"
#include "machine/os/host.h"

namespace inspan {

namespace {

struct Lock {
  bool is_held = false;
  std::string fault;  // why it cannot be used
};

Lock lock_of(const Device& device, const LeaseFolder& folder) try {
  return {.is_held = !device.uuid.empty() && folder.is_held(device.uuid)};
} catch (const Error& error) {
  return {.fault = error.what()};
}

DeviceState state_of(const Device& device, const Lock& lock, const Occupancy& occupancy,
                     std::span<const LeaseRecord> leases) {
  DeviceState state{.device = device, .reason = lock.fault, .occupancy = occupancy};
  if (state.device.problem.empty()) state.device.problem = occupancy.problem;
  if (state.reason.empty()) state.reason = why_unavailable(state.device.problem, occupancy.mode);
  const bool held = lock.is_held;
  for (const auto& lease : leases) {
    if (held && std::ranges::count(lease.uuids, device.uuid) > 0) state.lease = lease;
  }
  if (!state.reason.empty()) {
    state.availability = Availability::unavailable;
  } else if (held) {
    state.availability = Availability::leased;
  } else if (const auto reason = why_busy(state.occupancy)) {
    state.availability = Availability::busy;
    state.reason = *reason;
  }
  return state;
}

}  // namespace

std::string_view to_string(Availability availability) {
  constexpr std::array names{"free", "leased", "busy", "unavailable"};
  return names[static_cast<std::size_t>(availability)];
}

std::vector<DeviceState> survey(const Machine& machine, const LeaseFolder& folder, int caller) {
  const auto leases = live_leases(folder);
  const auto& devices = machine.devices();
  std::vector<Lock> locks;
  for (const auto& device : devices) locks.push_back(lock_of(device, folder));
  std::vector<Occupancy> occupancies(devices.size());
  if (!std::ranges::all_of(locks, &Lock::is_held)) {
    machine.ask_at_once(devices.size(), [&](std::size_t i) {
      const int index = devices[i].index;
      // A leased GPU matters only if it is lost, which changes the numbers of the others.
      occupancies[i] =
          locks[i].is_held
              ? Occupancy{.problem = machine.driver().occupancy(index, Detail::problem).problem}
              : machine.driver().occupancy(index, Detail::availability);
      if (auto& processes = occupancies[i].processes) {
        for (auto& process : *processes)
          process.computes = process.computes && process.pid != caller;
      }
    });
  }
  std::vector<DeviceState> states;
  for (std::size_t i = 0; i < devices.size(); ++i)
    states.push_back(state_of(devices[i], locks[i], occupancies[i], leases));
  return states;
}

std::vector<DeviceState> survey(const Readings& readings, const LeaseFolder& folder) {
  const auto leases = live_leases(folder);
  std::vector<DeviceState> states;
  for (const auto& [device, occupancy, sensors] : readings.devices)
    states.push_back(state_of(device, lock_of(device, folder), occupancy, leases));
  return states;
}

std::string describe(const DeviceState& state) {
  const auto word = to_string(state.availability);
  if (!state.reason.empty()) return fmt::format("{}: {}", word, state.reason);
  if (!state.lease) return std::string(word);
  return fmt::format("{} by {} (pid {}: {})", word, user_name(state.lease->owner), state.lease->pid,
                     shorten(state.lease->command, 60));
}

}  // namespace inspan

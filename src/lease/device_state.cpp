#include "lease/device_state.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/terminal_text.h"
#include "os/host.h"

namespace inspan {

namespace {

// `occupancy_if` is told whether the device is held.
template <typename Read>
DeviceState state_of(const Device& device, const LeaseFolder& folder,
                     std::span<const LeaseRecord> leases, Read occupancy_if) {
  DeviceState state{.device = device, .reason = device.problem};
  bool held = false;
  try {
    held = !device.uuid.empty() && folder.is_held(device.uuid);
  } catch (const Error& error) {
    state.reason = error.what();
  }
  state.occupancy = occupancy_if(held);
  if (state.reason.empty()) state.reason = state.occupancy.problem;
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

std::vector<DeviceState> survey(const Machine& machine, const LeaseFolder& folder) {
  const auto leases = live_leases(folder);
  std::vector<DeviceState> states;
  for (const auto& device : machine.devices()) {
    states.push_back(state_of(device, folder, leases, [&](bool held) {
      return held ? Occupancy() : machine.occupancy(device);
    }));
  }
  return states;
}

std::vector<DeviceState> survey(const Readings& readings, const LeaseFolder& folder) {
  const auto leases = live_leases(folder);
  std::vector<DeviceState> states;
  for (const auto& reading : readings.devices) {
    states.push_back(
        state_of(reading.device, folder, leases, [&](bool) { return reading.occupancy; }));
  }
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

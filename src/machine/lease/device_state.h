#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "machine/device/machine.h"
#include "machine/lease/lease_folder.h"
#include "machine/lease/lease_record.h"

namespace inspan {

enum class Availability : std::uint8_t { free, leased, busy, unavailable };

std::string_view to_string(Availability availability);

// One device as the locks and the driver show it now.
struct DeviceState {
  Device device;
  Availability availability = Availability::free;
  std::string reason;                // for a busy or unavailable device
  std::optional<LeaseRecord> lease;  // absent, though leased, if its record cannot be read
  Occupancy occupancy;
};

// Of the open devices. Asking the driver is slow, so a leased device gets no `occupancy`. The
// process `caller` makes none busy.
std::vector<DeviceState> survey(const Machine& machine, const LeaseFolder& folder, int caller = 0);

// The same from readings that have been taken, in their order.
std::vector<DeviceState> survey(const Readings& readings, const LeaseFolder& folder);

// "leased by alice (pid 4242: python train.py)".
std::string describe(const DeviceState& state);

}  // namespace inspan

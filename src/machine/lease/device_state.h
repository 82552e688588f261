#pragma once

#include <algorithm>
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

// A lease on a part of a device's memory.
struct HeldShare {
  LeaseRecord lease;
  std::optional<Bytes> used;  // by its processes, where the driver and /proc show them

  bool is_outgrown() const { return used > lease.share; }
  Bytes taken() const { return std::max(lease.share, used.value_or(0)); }
};

// One device as the locks and the driver show it now.
struct DeviceState {
  Device device;
  Availability availability = Availability::free;
  std::string reason;                // for a busy or unavailable device
  std::optional<LeaseRecord> lease;  // absent, though leased, if it is shared or has no record
  Occupancy occupancy;
  std::vector<HeldShare> shares;  // oldest first
  Bytes shared = 0;               // their sum, with those whose records cannot be read
  // What processes outside the shares hold. Absent if none computes on a shared device.
  std::optional<Bytes> outsiders;

  bool is_shared() const { return shared > 0; }
  // Its `lease`, or those of its shares.
  std::vector<const LeaseRecord*> leases() const;
  // The largest share that would still fit.
  Bytes room() const;
};

// Of the open devices. Asking the driver is slow, so a leased device gets no `occupancy` unless it
// may have room for `share`. The process `caller` makes none busy.
std::vector<DeviceState> survey(const Machine& machine, const LeaseFolder& folder, int caller = 0,
                                Bytes share = 0);

// One device, from a reading that has been taken.
DeviceState survey(const Device& device, const Occupancy& occupancy, const LeaseFolder& folder);

// The same from readings that have been taken, in their order.
std::vector<DeviceState> survey(const Readings& readings, const LeaseFolder& folder);

// "leased by alice (pid 4242: python train.py)".
std::string describe(const DeviceState& state);

}  // namespace inspan

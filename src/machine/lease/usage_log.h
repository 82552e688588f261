#pragma once

#include <map>

#include "base/error.h"
#include "machine/device/device.h"
#include "machine/lease/lease_folder.h"

namespace inspan {

// What a user's jobs took. A share counts as its part of the device.
struct DeviceUse {
  Seconds held{};      // summed over the devices
  Seconds measured{};  // the part of that with a reading of the load
  Seconds busy{};      // of that part
  Seconds waited{};    // summed over the jobs

  void add(const DeviceUse& other, double part = 1);
};

// Where usage is kept: in the lease folder, unless that is the default one, which a reboot empties.
Path usage_folder(const Path& lease_folder);

// Adds a line to our file of today, for the `span` that ends now. It holds no command, and a
// failure is ignored.
void log_use(const Path& lease_folder, DeviceKind kind, Seconds span, const DeviceUse& use);

// By user, from `since` on. It leaves out what cannot be true or is too large, and says so.
std::map<uid_t, DeviceUse> read_use(const Path& lease_folder, DeviceKind kind, WallTime since,
                                    const Notify& warn);

}  // namespace inspan

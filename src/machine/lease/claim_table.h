#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "machine/os/fd.h"

namespace inspan {

// What live leases claim of one device.
struct Claimed {
  bool is_whole = false;
  Bytes shared = 0;
};

// Claims on devices that no cleaner can remove, since they are in no file. Each is a read lock on a
// range of bytes of the lease folder itself, and of the folder above it. The range's start names
// the device, and its length is the share. Like a flock, it lasts while any copy of `fds()` is
// open.
class ClaimTable {
 public:
  ClaimTable() = default;
  explicit ClaimTable(const Path& lease_folder);

  // Without what this object claims.
  Claimed on(std::string_view uuid) const;
  // A `share` of 0 is the whole device. False if the claim does not fit beside the others in
  // `capacity`, and then this object has to go. Two that race may both fail, but never both pass.
  bool try_claim(std::string_view uuid, Bytes share, Bytes capacity) const;

  std::vector<int> fds() const;

 private:
  struct Anchor {
    Fd folder;
    std::string scope;  // keeps apart the lease folders that have one parent
  };

  std::vector<Anchor> anchors_;
};

}  // namespace inspan

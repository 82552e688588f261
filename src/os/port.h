#pragma once

#include <sys/types.h>

#include <optional>
#include <span>

#include "os/fd.h"

namespace inspan {

// A free TCP port that no other Inspan job is given while this lives. Rank 0 binds its port
// seconds after we choose it, so the choice itself has to be locked.
class PortReservation {
 public:
  PortReservation();
  int port() const { return port_; }

 private:
  int port_ = 0;
  Fd lock_;
};

// Whether `port` has a connection or had one in the last minute, or one of `processes` listens on
// any TCP port. Absent where the kernel does not tell.
std::optional<bool> shows_tcp_activity(int port, std::span<const pid_t> processes);

}  // namespace inspan

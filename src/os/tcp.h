#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "os/fd.h"

namespace inspan {

// Whether `port` has a connection or had one in the last minute, or one of `processes` listens on
// any TCP port. Absent where the kernel does not tell.
std::optional<bool> shows_tcp_activity(int port, std::span<const pid_t> processes);

// The far address of each connection to `port`, here or on another host. Absent if the kernel does
// not show them.
std::optional<std::vector<std::string>> connected_hosts(int port, bool as_server);

// Asks whether a host is up, with no root and nothing running there: a refusal to connect to its
// discard port is an answer too. Never blocks.
class Knock {
 public:
  explicit Knock(const std::string& address);

  // To be asked once.
  bool was_answered() const;

 private:
  Fd socket_;
};

}  // namespace inspan

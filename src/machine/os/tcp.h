#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "machine/os/fd.h"

namespace inspan {

enum class Contact : std::uint8_t {
  none,
  listening,  // a group listens on some port, as many libraries do for themselves
  made,       // two groups are connected, or `port` is in use or was in the last minute
};

// What TCP shows about whether groups of processes talk to each other. Absent where the kernel does
// not tell.
std::optional<Contact> tcp_contact(int port, std::span<const std::vector<pid_t>> groups);

// The far address of each connection to `port`, here or on another host. Absent if the kernel does
// not show them.
std::optional<std::vector<std::string>> connected_hosts(int port, bool as_server);

// Asks whether a host is up, with no root and nothing running there: a refusal to connect to its
// discard port is an answer too. Never blocks.
class HostPing {
 public:
  explicit HostPing(const std::string& address);

  // To be asked once.
  bool was_answered() const;

 private:
  Fd socket_;
};

}  // namespace inspan

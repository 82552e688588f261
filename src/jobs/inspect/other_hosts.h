#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/json.h"

namespace inspan {

struct HostStatus {
  std::string host;
  Json status;        // as `inspan status --json` prints it there, or null
  std::string error;  // why it is null
};

// Throws a UsageError for a name that ssh would take for an option.
std::vector<std::string> parse_hosts(const std::string& list);

// Asks them all at once through the user's ssh, and waits a few seconds at most.
std::vector<HostStatus> ask_hosts(std::span<const std::string> hosts, bool cpu);

}  // namespace inspan

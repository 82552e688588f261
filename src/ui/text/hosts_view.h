#pragma once

#include <span>
#include <string>

#include "jobs/inspect/other_hosts.h"

namespace inspan {

// A row for each GPU. A host with no GPUs or no answer has one. A `width` of 0 cuts nothing.
std::string hosts_table(std::span<const HostStatus> hosts, std::size_t width);
// An `indent` of -1 gives one line.
std::string hosts_json(std::span<const HostStatus> hosts, int indent);

}  // namespace inspan

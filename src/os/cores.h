#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "os/fd.h"

namespace inspan {

// The cores in our affinity mask, cut down to as many as the cgroup's CPU quota pays for.
std::vector<int> usable_cores();

// The tightest CPU quota, in cores, on the cgroup (version 1 or 2) that `membership` describes or
// on any above it. `membership` is the text of /proc/self/cgroup.
std::optional<double> cgroup_quota(std::string_view membership, const Path& mount);

}  // namespace inspan

#pragma once

#include <sys/types.h>

#include <map>
#include <string_view>
#include <vector>

#include "base/units.h"

namespace inspan {

// The cores in the affinity mask of a process; 0 is this one. Empty if it has ended.
std::vector<int> allowed_cores(pid_t pid);

// The cores in our affinity mask, cut down to as many as the cgroup's CPU quota pays for.
std::vector<int> usable_cores();

// How long each core has had nothing to run, from the text of /proc/stat.
std::map<int, Seconds> parse_idle_times(std::string_view stat);

}  // namespace inspan

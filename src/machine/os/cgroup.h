#pragma once

#include <optional>
#include <string_view>

#include "base/units.h"
#include "machine/os/fd.h"

// The tightest limits on a cgroup (version 1 or 2) and on those above it. `membership` is the text
// of /proc/PID/cgroup.
namespace inspan {

inline constexpr std::string_view cgroup_mount = "/sys/fs/cgroup";

// In cores.
std::optional<double> cgroup_quota(std::string_view membership, const Path& mount);

// What can still be allocated, counting the page cache as free.
std::optional<Bytes> cgroup_memory_left(std::string_view membership, const Path& mount);

}  // namespace inspan

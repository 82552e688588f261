#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>

#include "machine/os/fd.h"

// Trials that write one file read each other's results from it.
namespace inspan {

// The files that the processes under `keeper` have open for writing alone.
std::set<std::string> files_being_written(pid_t keeper);

// One that both have, other than the locks and caches that programs share on purpose.
std::optional<std::string> file_in_common(const std::set<std::string>& ours,
                                          const std::set<std::string>& theirs);

std::string describe_shared_file(const Path& file, std::int64_t trial, std::int64_t other_trial);

}  // namespace inspan

#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "machine/lease/lease_record.h"

// From a process to the job that it belongs to.
namespace inspan {

bool is_keeper(pid_t pid);
// One for `inspan run`, and one for each running trial of a search. None for any other process.
std::vector<pid_t> keepers_of(pid_t launcher);

// The process to watch for one that the user names: a worker's trainer, and a rank's launcher, so
// that its peers are seen too.
pid_t whole_job_of(pid_t pid);

// The UUIDs that are leased for the tree below `root`, each with its share or 0. Absent if it is
// under no lease.
std::optional<std::map<std::string, Bytes>> lease_of(pid_t root,
                                                     std::span<const LeaseRecord> leases);

}  // namespace inspan

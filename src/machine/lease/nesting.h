#pragma once

#include <optional>
#include <string>

#include "machine/lease/lease_record.h"
#include "machine/os/environment.h"

namespace inspan {

// The lease of the job that this process runs in.
struct EnclosingLease {
  LeaseRecord record;  // of the innermost job
  // Jobs that start inside it share out its devices here, by the usual rules.
  Path folder;
  // INSPAN_LEASE and INSPAN_NESTED as we inherited them.
  std::string outermost_id;
  std::string inner_ids;
};

// Absent outside a job, and where INSPAN_LEASE is left over from one that has ended.
std::optional<EnclosingLease> find_enclosing_lease(const Environment& environment);

// That of the enclosing lease, or else the machine's.
Path folder_for_leases(const Environment& environment);

// The variables by which `find_enclosing_lease` finds the lease `id` again.
Environment nesting_variables(const std::string& id,
                              const std::optional<EnclosingLease>& enclosing);

}  // namespace inspan

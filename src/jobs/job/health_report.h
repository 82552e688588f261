#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/file.h"
#include "jobs/diagnose/finding.h"

// A keeper's latest diagnosis of its job. It lies in memory, since the job's folder may be on NFS,
// and only the job's own user can open it, through /proc.
namespace inspan {

struct HealthReport {
  Diagnosis diagnosis;
  std::string trial;  // its number, in a search
};

// Readers find it among the keeper's open files until `expires`.
Fd write_health_report(const HealthReport& report, Instant expires);

// Absent before a keeper's first, once it has expired, and for another user's keeper.
std::optional<HealthReport> read_health_report(pid_t keeper);

}  // namespace inspan

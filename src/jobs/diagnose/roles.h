#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <span>

#include "jobs/diagnose/sample.h"

namespace inspan {

// What each process of a job is there for. Shells, launchers and uploaders have no role.
struct Roles {
  std::set<pid_t> trainers;        // they run the training loop
  std::map<pid_t, pid_t> workers;  // each with the trainer that it loads data for
};

// The trainers are among the processes of the last sample.
Roles assign_roles(std::span<const Sample> samples);

}  // namespace inspan

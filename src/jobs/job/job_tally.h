#pragma once

#include <map>
#include <span>
#include <string>

#include "jobs/job/job_record.h"

namespace inspan {

// How many of some jobs are in each state.
class JobTally {
 public:
  explicit JobTally(std::span<const JobRecord> jobs);

  const std::map<std::string, std::size_t>& counts() const { return counts_; }
  // One for them all: "running" while any is, and "done" only if all are.
  std::string state() const;
  // "4 running, 190 waiting, 6 done".
  std::string describe() const;

 private:
  std::map<std::string, std::size_t> counts_;
};

}  // namespace inspan

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "jobs/launch/launcher.h"
#include "ui/cli/launch_flags.h"

namespace inspan {

// The options that tie a job to others, and to its user.
struct JobFlags {
  std::optional<std::string> name;
  std::vector<std::string> after;
  std::vector<std::string> after_any;
  std::optional<std::string> notify;
  // For Inspan's own calls.
  bool notifies_only_trouble = false;
  std::optional<std::int64_t> rerun_of;

  void add_to(CLI::App& parser);
  bool waits_for_others() const { return !after.empty() || !after_any.empty(); }
  // Finds the jobs that the options name. The invocation is this process's own. `command` is
  // as in the job's record, or for a batch its file.
  JobPlan plan(const std::string& command) const;
};

// Adds the operands that name jobs.
CLI::Option* add_job_words(CLI::App& parser, std::vector<std::string>& words);
// The user's jobs of those ids and names.
std::vector<JobRecord> jobs_of(std::span<const std::string> words);
// Throws if we run inside one of them, which would wait for itself.
void refuse_own_job(std::span<const JobRecord> jobs);

}  // namespace inspan

#include "ui/cli/job_flags.h"

#include <unistd.h>

#include <set>

#include <CLI/CLI.hpp>

#include "base/text.h"
#include "jobs/job/job_names.h"
#include "machine/os/proc.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

// A name may have got more jobs since. A rerun follows those that its first run did, or the
// attempts that have replaced them.
std::vector<JobRecord> predecessors_of_rerun(std::vector<JobRecord> named,
                                             const JobRecord& earlier) {
  std::set<std::string> tasks;
  for (const std::int64_t id : earlier.after) {
    const auto job = find_job(earlier.folder.parent_path(), id);
    if (job && !job->has_succeeded()) tasks.insert(job->task);
  }
  std::erase_if(named, [&](const JobRecord& job) {
    return job.id >= earlier.id && !tasks.contains(job.task);
  });
  std::ranges::transform(named, named.begin(), latest_rerun);
  return named;
}

}  // namespace

void JobFlags::add_to(CLI::App& parser) {
  parser.add_option("--name", name, "A name to use wherever a job's id is taken")
      ->option_text("NAME");
  const auto jobs = [&](const char* option, auto& target, const char* help) {
    parser.add_option(option, target, help)->option_text("JOBS")->allow_extra_args(false);
  };
  jobs("--after", after, "Start once these ids or names have succeeded");
  jobs("--after-any", after_any, "Start once they have ended, in any way");
  parser.add_option("--notify", notify, "Run this when it ends, fails or stalls; or none")
      ->option_text("COMMAND");
  parser.add_flag("--notify-only-trouble", notifies_only_trouble)->group("");
  parser.add_option("--rerun-of", rerun_of)->group("");
}

JobPlan JobFlags::plan(const std::string& command) const {
  if (name) require_job_name(*name);
  JobPlan plan{.name = name.value_or(""),
               .notify = notify == "none" ? "" : notify.value_or(""),
               .notifies_end = !notifies_only_trouble,
               .invocation = {command_of(getpid()), current_environment()}};
  std::error_code ignored;
  if (name)
    plan.task = stable_hash(std::filesystem::current_path(ignored).string() + '\n' + command);
  auto& arguments = plan.invocation.arguments;
  if (!arguments.empty()) arguments.erase(arguments.begin());
  if (rerun_of) {
    const JobRecord& earlier =
        plan.reruns.emplace(read_job(jobs_folder(current_environment()), *rerun_of));
    plan.batch = earlier.batch;
    plan.task = earlier.task;
    // `inspan rerun` has put its two words first, and will again.
    if (arguments.size() > 3) arguments.erase(arguments.begin() + 1, arguments.begin() + 3);
  }
  const auto ids = [&](const std::vector<std::string>& words, bool needs_success) {
    const auto jobs =
        plan.reruns ? predecessors_of_rerun(jobs_of(words), *plan.reruns) : jobs_of(words);
    refuse_own_job(jobs);
    std::vector<std::int64_t> found;
    bool has_warned = false;
    for (const JobRecord& job : jobs) {
      // Under a name that it follows, a job does not follow its own earlier attempt.
      const bool is_own = job.name == name && (job.task == plan.task || job.batch == command ||
                                               (!plan.batch.empty() && job.batch == plan.batch));
      if (is_own && !job.is_under_way() && !job.has_succeeded()) continue;
      found.push_back(job.id);
      if (needs_success && !job.is_under_way() && !job.has_succeeded() &&
          !std::exchange(has_warned, true))
        print_warning(fmt::format("{} {} already, so what follows it will be skipped", job.label(),
                                  job.fate()));
    }
    return found;
  };
  plan.after = {.to_succeed = ids(after, true), .to_end = ids(after_any, false)};
  return plan;
}

CLI::Option* add_job_words(CLI::App& parser, std::vector<std::string>& words) {
  return parser.add_option("JOBS", words, "Their ids or names in inspan ps")->option_text(" ");
}

std::vector<JobRecord> jobs_of(std::span<const std::string> words) {
  return find_jobs(jobs_folder(current_environment()), words);
}

void refuse_own_job(std::span<const JobRecord> jobs) {
  const auto ancestors = jobs.empty() ? std::vector<pid_t>() : ancestors_of(getpid());
  const auto own = lookup(current_environment(), "INSPAN_JOB");
  for (const JobRecord& job : jobs) {
    if (job.alive && own == std::to_string(job.id) && std::ranges::count(ancestors, job.pid) > 0 &&
        !job.ended)
      throw Error("this runs inside {}, which cannot end before it does", job.label());
  }
}

}  // namespace inspan

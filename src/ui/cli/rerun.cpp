#include <unistd.h>

#include <map>
#include <set>

#include "base/text.h"
#include "jobs/job/invocation.h"
#include "jobs/job/job_names.h"
#include "machine/os/process.h"
#include "ui/cli/completion.h"
#include "ui/cli/job_flags.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

int start_again(const JobRecord& job, Invocation invocation) {
  if (chdir(job.working_folder.c_str()) != 0)
    throw_errno(fmt::format("rerun {} in {}", job.label(), job.working_folder));
  auto& words = invocation.arguments;
  words.insert(words.begin() + 1, {fmt::format("--rerun-of={}", job.id), "--detach"});
  words.insert(words.begin(), "inspan");
  // By its own path, since the process takes its name from that.
  return wait_for(spawn({.program = std::filesystem::read_symlink("/proc/self/exe"),
                         .arguments = std::move(words),
                         .environment = std::move(invocation.environment),
                         .grouping = Grouping::join_group,
                         .group = getpgrp()}))
      .shell_code();
}

// One whose end is recorded only waits for its --notify command, which may be us.
bool goes_on(const JobRecord& job) {
  return job.is_under_way() && !job.ended;
}

// Of a name's jobs, it takes those that have not succeeded, unless all have.
std::vector<JobRecord> jobs_to_rerun(std::span<const std::string> words) {
  std::vector<JobRecord> jobs;
  for (const std::string& word : words) {
    auto named = jobs_of({&word, 1});
    const auto needs_none = [](const JobRecord& job) {
      return job.has_succeeded() || goes_on(job);
    };
    if (!contains(word, ",") && !std::ranges::all_of(named, needs_none))
      std::erase_if(named, needs_none);
    for (JobRecord& job : named) {
      if (std::ranges::count(jobs, job.id, &JobRecord::id) == 0) jobs.push_back(std::move(job));
    }
  }
  return jobs;
}

void refuse_twins(std::span<const JobRecord> jobs) {
  std::map<std::string, std::vector<JobRecord>> by_name;
  for (const JobRecord& job : jobs) {
    if (goes_on(job))
      throw Error("{} {}; wait for its end, or stop it first", job.label(), job.fate());
    if (!by_name.contains(job.name))
      by_name[job.name] = jobs_named(job.folder.parent_path(), job.name);
    JobRecord twin = latest_rerun(job);
    for (const JobRecord& other : by_name[job.name]) {
      if (!job.batch.empty() && other.task == job.task && goes_on(other)) twin = other;
    }
    if (goes_on(twin))
      throw Error("{} has been queued again already, as job {}", job.label(), twin.id);
  }
}

int rerun_jobs(std::span<const std::string> words) {
  const auto jobs = jobs_to_rerun(words);
  refuse_twins(jobs);
  std::set<std::string> warnings;
  std::vector<Invocation> invocations;
  for (const JobRecord& job : jobs)
    invocations.push_back(read_invocation(job, current_environment(),
                                          [&](const auto& text) { warnings.insert(text); }));
  std::ranges::for_each(warnings, print_warning);
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (const int status = start_again(jobs[i], std::move(invocations[i]))) return status;
  }
  return 0;
}

}  // namespace

Subcommand add_rerun(CLI::App& app) {
  auto words = std::make_shared<std::vector<std::string>>();
  auto* parser =
      app.add_subcommand("rerun", "Queue a job that has ended again, and print its new id");
  add_job_words(*parser, *words)->required();
  parser->footer("It gets the same options, folder and variables.\n\nExample:\n  inspan rerun 17");
  return {.parser = parser,
          .run = [words](const auto&) { return rerun_jobs(*words); },
          .offers = {{"*", offer_jobs(false)}}};
}

}  // namespace inspan

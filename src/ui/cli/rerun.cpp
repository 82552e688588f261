#include <unistd.h>

#include "jobs/job/invocation.h"
#include "machine/os/process.h"
#include "ui/cli/completion.h"
#include "ui/cli/job_flags.h"
#include "ui/cli/subcommand.h"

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

int rerun_jobs(std::span<const std::string> words) {
  const auto jobs = jobs_of(words);
  std::vector<Invocation> invocations;
  for (const JobRecord& job : jobs) {
    if (job.is_under_way())
      throw Error("{} {}; wait for its end, or stop it first", job.label(), job.fate());
    invocations.push_back(read_invocation(job, current_environment()));
  }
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

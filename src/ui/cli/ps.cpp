#include <unistd.h>

#include "jobs/job/job_index.h"
#include "jobs/job/job_names.h"
#include "ui/cli/completion.h"
#include "ui/cli/job_flags.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"
#include "ui/text/jobs_view.h"

namespace inspan {
namespace {

struct PsFlags {
  std::vector<std::string> jobs;
  bool all = false;
  bool json = false;
};

JobsByBatch batches_among(std::span<const JobRecord> jobs, const Path& folder) {
  JobsByBatch batches;
  for (const JobRecord& job : jobs) {
    if (!job.batch.empty() && !batches.contains(job.name))
      batches[job.name] = jobs_of_batch(folder, job.name);
  }
  std::erase_if(batches, [](const auto& batch) { return batch.second.empty(); });
  return batches;
}

int list_jobs(const PsFlags& flags) {
  const Path folder = jobs_folder(current_environment());
  const bool is_brief = flags.jobs.empty() && !flags.all;
  auto jobs = jobs_of(flags.jobs);
  if (flags.jobs.empty()) jobs = flags.all ? read_jobs(folder) : jobs_under_way(folder);
  if (is_brief) std::erase_if(jobs, [](const JobRecord& job) { return !job.alive; });
  const JobsByBatch batches = flags.jobs.empty() ? batches_among(jobs, folder) : JobsByBatch();
  const auto terminal = terminal_size(STDOUT_FILENO);
  print_result(flags.json ? jobs_json(jobs, batches)
                          : jobs_table(jobs, batches, is_brief ? 20 : SIZE_MAX,
                                       terminal ? terminal->columns : 0));
  return 0;
}

}  // namespace

Subcommand add_ps(CLI::App& app) {
  auto flags = std::make_shared<PsFlags>();
  auto* parser = app.add_subcommand("ps", "List your jobs and searches on this machine");
  add_job_words(*parser, flags->jobs)
      ->description("Only these ids or names, with a row for each job of a batch");
  parser->add_flag("-a,--all", flags->all, "Also those that have ended, or run on other machines");
  parser->add_flag("--json", flags->json, "Print JSON");
  parser->footer("Examples:\n  inspan ps --all\n  inspan ps ablate");
  return {.parser = parser,
          .run = [flags](const auto&) { return list_jobs(*flags); },
          .offers = {{"*", offer_jobs(false)}}};
}

}  // namespace inspan

#include "base/error.h"
#include "base/text.h"
#include "jobs/job/job_index.h"
#include "jobs/launch/job_entry.h"
#include "ui/cli/completion.h"
#include "ui/cli/job_flags.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

struct StopFlags {
  std::vector<std::string> jobs;
  bool all = false;
  bool kill = false;
};

int stop(const StopFlags& flags) {
  if (flags.all != flags.jobs.empty())
    throw UsageError("name the jobs to stop, or pass --all\nsee inspan stop --help");
  const auto named =
      flags.all ? jobs_under_way(jobs_folder(current_environment())) : jobs_of(flags.jobs);
  std::vector<JobRecord> alive;
  std::ranges::copy_if(named, std::back_inserter(alive), &JobRecord::alive);
  stop_jobs(alive, flags.kill);
  if (alive.size() > 1 || flags.all) print_note("stopped " + count_of(alive.size(), "job"));
  if (flags.all) return 0;
  if (const auto remote = std::ranges::find(named, "remote", &JobRecord::state);
      remote != named.end())
    throw Error("job {} was started on {}; stop it there", remote->id, remote->host);
  if (alive.empty()) {
    print_note(named.size() == 1 ? fmt::format("job {} has already ended", named.front().id)
                                 : "those jobs have already ended");
  }
  return 0;
}

}  // namespace

Subcommand add_stop(CLI::App& app) {
  auto flags = std::make_shared<StopFlags>();
  auto* parser = app.add_subcommand("stop", "End jobs of yours, and wait until they are gone");
  add_job_words(*parser, flags->jobs);
  parser->add_flag("-a,--all", flags->all, "All of yours on this machine");
  parser->add_flag("--kill", flags->kill, "Give them no time to save");
  parser->footer("Examples:\n  inspan stop 17\n  inspan stop ablate 21 22");
  return {.parser = parser,
          .run = [flags](const auto&) { return stop(*flags); },
          .offers = {{"*", offer_jobs(true)}}};
}

}  // namespace inspan

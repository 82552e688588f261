#include "base/error.h"
#include "jobs/launch/job_entry.h"
#include "ui/cli/completion.h"
#include "ui/cli/launch_flags.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

struct StopFlags {
  std::int64_t job = 0;
  bool kill = false;
};

int stop(const StopFlags& flags) {
  const JobRecord job = read_job(jobs_folder(current_environment()), flags.job);
  if (job.state == "remote")
    throw Error("job {} was started on {}; stop it there", job.id, job.host);
  if (job.alive) {
    stop_job(job, flags.kill);
  } else {
    print_note(fmt::format("job {} has already ended", job.id));
  }
  return 0;
}

}  // namespace

Subcommand add_stop(CLI::App& app) {
  auto flags = std::make_shared<StopFlags>();
  auto* parser = app.add_subcommand("stop", "End one of your jobs, and wait until it is gone");
  parser->add_option("JOB", flags->job, "Its id in inspan ps")
      ->required()
      ->transform(is_count())
      ->option_text(" ");
  parser->add_flag("--kill", flags->kill, "Give it no time to save");
  parser->footer("Example:\n  inspan stop 17");
  return {.parser = parser,
          .run = [flags](const auto&) { return stop(*flags); },
          .offers = {{"1", offer_jobs(true)}}};
}

}  // namespace inspan

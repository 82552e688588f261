#include "base/terminal_text.h"
#include "jobs/job/end_watch.h"
#include "jobs/job/job_tally.h"
#include "ui/cli/completion.h"
#include "ui/cli/job_flags.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

int wait_for_jobs(std::span<const std::string> words) {
  const auto named = jobs_of(words);
  refuse_own_job(named);
  const auto ended = EndWatch(jobs_folder(current_environment()), ids_of(named)).wait_for_all();
  const JobTally tally(ended);
  if (tally.state() == "done") return 0;
  std::size_t shown = 0;
  for (const JobRecord& job : ended) {
    if (!job.has_succeeded() && ++shown <= 10)
      print_error(
          fmt::format("{} {}: {}", job.label(), job.fate(), shorten(printable(job.command), 100)));
  }
  if (ended.size() > 1) print_note(tally.describe());
  return 1;
}

}  // namespace

Subcommand add_wait(CLI::App& app) {
  auto words = std::make_shared<std::vector<std::string>>();
  auto* parser =
      app.add_subcommand("wait", "Wait for jobs to end; exit with 0 only if all succeeded");
  add_job_words(*parser, *words)->required();
  parser->footer("Example:\n  inspan wait ablate 17 && python plot.py");
  return {.parser = parser,
          .run = [words](const auto&) { return wait_for_jobs(*words); },
          .offers = {{"*", offer_jobs(true)}}};
}

}  // namespace inspan

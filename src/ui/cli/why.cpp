#include <unistd.h>

#include "base/text.h"
#include "jobs/inspect/explain.h"
#include "ui/cli/completion.h"
#include "ui/cli/launch_flags.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"
#include "ui/text/diagnosis_view.h"

namespace inspan {
namespace {

struct WhyFlags {
  std::optional<std::int64_t> job;
  std::optional<pid_t> pid;
  std::optional<std::string> seconds;
  bool json = false;
};

int explain(const WhyFlags& flags) {
  if (flags.job.has_value() == flags.pid.has_value()) {
    throw UsageError(
        "name one job from inspan ps, or one process with --pid\nsee inspan why --help");
  }
  const Environment environment = current_environment();
  WatchOptions options{.lease_folder = LeaseFolder::default_path(environment), .note = print_note};
  if (flags.seconds) options.duration = parse_seconds("--seconds", *flags.seconds);
  const Diagnosis diagnosis =
      flags.job ? explain_job(read_job(jobs_folder(environment), *flags.job), options)
                : explain_process(flags.pid.value_or(0), options);
  if (!flags.json) {
    const auto terminal = terminal_size(STDOUT_FILENO);
    print_result(join(diagnosis_lines(diagnosis, terminal ? terminal->columns : 0), "\n") + "\n");
    return 0;
  }
  // An empty list must not pass for good news.
  if (diagnosis.findings.empty() && !diagnosis.is_sure)
    print_note("the evidence is too thin to tell: " + join(diagnosis.notes, "; "));
  print_result(dump_json(to_json(diagnosis), 2) + "\n");
  return 0;
}

}  // namespace

Subcommand add_why(CLI::App& app) {
  auto flags = std::make_shared<WhyFlags>();
  auto* parser = app.add_subcommand(
      "why", "Say what keeps a job from using its GPUs, and what to do about it");
  parser->add_option("JOB", flags->job, "Its id in inspan ps")
      ->transform(is_count())
      ->option_text(" ");
  parser->add_option("--pid", flags->pid, "Any running process instead, with those below it")
      ->transform(is_count())
      ->option_text("PID");
  parser
      ->add_option("--seconds", flags->seconds,
                   "Watch for so long (default: not at all for a job that is known, else 5 to 30)")
      ->option_text("S");
  parser->add_flag("--json", flags->json, "Print JSON");
  parser->footer("Examples:\n  inspan why 17\n  inspan why --pid 4242 --seconds 30");
  return {.parser = parser,
          .run = [flags](const auto&) { return explain(*flags); },
          .offers = {{"1", offer_jobs(true)}}};
}

}  // namespace inspan

#include <unistd.h>

#include "base/terminal_text.h"
#include "base/text.h"
#include "jobs/inspect/explain.h"
#include "jobs/job/job_tally.h"
#include "ui/cli/completion.h"
#include "ui/cli/job_flags.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"
#include "ui/text/diagnosis_view.h"

namespace inspan {
namespace {

struct WhyFlags {
  std::vector<std::string> jobs;
  std::optional<pid_t> pid;
  std::optional<std::string> seconds;
  bool json = false;
};

std::string diagnosis_text(const Diagnosis& diagnosis) {
  const auto terminal = terminal_size(STDOUT_FILENO);
  return join(diagnosis_lines(diagnosis, terminal ? terminal->columns : 0), "\n") + "\n";
}

Json diagnosis_json(const Diagnosis& diagnosis) {
  // An empty list must not pass for good news.
  if (diagnosis.findings.empty() && !diagnosis.is_sure)
    print_note("the evidence is too thin to tell: " + join(diagnosis.notes, "; "));
  return to_json(diagnosis);
}

// It leaves out those that wait or have ended.
void explain_many(std::span<const JobRecord> jobs, const WatchOptions& options, bool json) {
  const auto runs = [](const JobRecord& job) { return job.alive && job.state == "running"; };
  if (std::ranges::none_of(jobs, runs))
    throw Error("none of those jobs runs just now: {}", JobTally(jobs).describe());
  Json all = Json::array();
  for (const JobRecord& named : jobs) {
    const JobRecord job = runs(named) ? read_job(named.folder.parent_path(), named.id) : named;
    if (!runs(job)) continue;
    const Diagnosis diagnosis = explain_job(job, options);
    if (json) {
      all.push_back({{"id", job.id}});
      all.back().update(diagnosis_json(diagnosis));
    } else {
      print_result(fmt::format("job {}: {}\n{}\n", job.id, printable(job.command),
                               diagnosis_text(diagnosis)));
    }
  }
  if (json) print_result(dump_json({{"jobs", all}}, 2) + "\n");
}

int explain(const WhyFlags& flags) {
  if (flags.jobs.empty() != flags.pid.has_value()) {
    throw UsageError(
        "name one job from inspan ps, or one process with --pid\nsee inspan why --help");
  }
  WatchOptions options{.lease_folder = LeaseFolder::default_path(current_environment()),
                       .note = print_note};
  if (flags.seconds) options.duration = parse_seconds("--seconds", *flags.seconds);
  const auto jobs = jobs_of(flags.jobs);
  if (jobs.size() > 1) {
    explain_many(jobs, options, flags.json);
    return 0;
  }
  const Diagnosis diagnosis =
      flags.pid ? explain_process(*flags.pid, options) : explain_job(jobs.front(), options);
  print_result(flags.json ? dump_json(diagnosis_json(diagnosis), 2) + "\n"
                          : diagnosis_text(diagnosis));
  return 0;
}

}  // namespace

Subcommand add_why(CLI::App& app) {
  auto flags = std::make_shared<WhyFlags>();
  auto* parser = app.add_subcommand(
      "why", "Say what keeps a job from using its GPUs, and what to do about it");
  add_job_words(*parser, flags->jobs);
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
          .offers = {{"*", offer_jobs(true)}}};
}

}  // namespace inspan

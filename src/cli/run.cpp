#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/launch_flags.h"
#include "cli/subcommand.h"
#include "job/job_control.h"
#include "job/misuse_watch.h"
#include "view/console.h"

namespace inspan {
namespace {

constexpr int own_failure = 125;

JobResult see_through(Job& job, JobControl& control, const Machine& machine) {
  std::set<std::string> warnings_given;
  MisuseWatch misuse(job, machine, warnings_given, print_warning);
  for (;;) {
    PollSet events;
    control.watch(events);
    job.watch(events);
    misuse.watch(events);
    events.wait();
    control.dispatch([&](const Order& order) { job.send(order); }, print_note);
    if (auto result = job.poll()) {
      if (result->succeeded()) misuse.job_succeeded();
      return *result;
    }
    // What is left is output that nobody reads.
    if (control.is_killing() && !job.holds_devices()) return {.stop_signal = SIGKILL};
    misuse.look_if_due();
  }
}

int report(const JobResult& result, std::size_t ranks, int stop_signal) {
  if (result.succeeded()) return 0;
  if (result.error.empty() && (stop_signal != 0 || result.failures.empty())) {
    return 128 + (stop_signal != 0 ? stop_signal : result.stop_signal);
  }
  std::string message = describe(result, ranks);
  if (const auto& stopped = result.stopped_ranks; !stopped.empty()) {
    message +=
        fmt::format("\n{} {} {} stopped because of it", stopped.size() == 1 ? "rank" : "ranks",
                    fmt::join(stopped, ", "), stopped.size() == 1 ? "was" : "were");
  }
  print_error(message);
  if (result.error.empty()) return first_cause(result.failures).status.shell_code();
  return result.error_status != 0 ? result.error_status : own_failure;
}

int run_job(const LaunchFlags& flags, const std::vector<std::string>& command) {
  Pool pool(flags.pool_options(), current_environment());
  const JobOptions options = flags.job_options(command, pool);
  const std::size_t usual = pool.is_nested() ? std::max<std::size_t>(pool.devices().size(), 1) : 1;
  const LeaseRequest request{.devices = flags.gpus.value_or(usual), .command = shell_line(command)};
  if (const auto notice = cpu_notice(pool, flags.cpu)) print_note(*notice);
  Lease lease = pool.acquire(request, print_note);

  JobControl control;
  Reaper reaper;
  Job job(options, std::move(lease), reaper);
  const JobResult result = see_through(job, control, pool.machine());
  return report(result, job.rendezvous().ranks, control.stop_signal());
}

}  // namespace

Subcommand add_run(CLI::App& app) {
  auto flags = std::make_shared<LaunchFlags>();
  auto* parser = app.add_subcommand("run", "Wait for free devices, and start one rank on each");
  flags->add_to(*parser);
  parser->usage("inspan run [OPTIONS] [--] COMMAND...");
  parser->footer(
      "Examples:\n  inspan run -g 2 train.py --lr 3e-4\n"
      "  inspan run -g 2 --single data_parallel.py");
  return {.parser = parser,
          .run = [flags](const auto& command) { return run_job(*flags, command); },
          .takes_command = true,
          .failure_status = own_failure};
}

}  // namespace inspan

#include "ui/cli/run_launch.h"

#include "base/secrets.h"
#include "jobs/launch/run_job.h"
#include "jobs/launch/summary.h"
#include "machine/os/git.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

int report(const JobEnd& end, const JobOptions& options, Launcher& launcher) {
  const JobResult& result = end.result;
  if (const auto usage = result.usage.describe("the job")) launcher.say("inspan", *usage);
  if (result.succeeded()) return 0;
  if (result.error.empty() && result.failures.empty())
    return launcher.stopped_by(result.stop_signal);
  std::string message = summarise(result, end.rendezvous, options.command);
  if (const JobRecord* record = launcher.record();
      record != nullptr && (result.error.empty() || result.error_status == limit_status)) {
    message += fmt::format("\nlog: inspan logs {}", record->id);
    if (end.rendezvous.ranks > 1 && result.error.empty()) {
      message += fmt::format(" --rank {}", first_cause(result.failures).rank);
    }
  }
  launcher.say("error", message);
  if (result.error.empty()) return first_cause(result.failures).status.shell_code();
  return result.error_status != 0 ? result.error_status : own_failure;
}

// One that soon gives up looks for devices by itself, whatever waits before it.
bool stands_in_line(const RunFlags& flags) {
  return flags.launch.max_wait.value_or(1min) >= 1min;
}

bool may_wait_long(const RunFlags& flags) {
  return flags.job.waits_for_others() ||
         (stands_in_line(flags) && LinePlace::is_crowded(folder_for_leases(current_environment())));
}

// The life of one run, from its record to its end.
class RunLife {
 public:
  RunLife(const RunOrder& order, const RunOutline& outline, Launcher& launcher)
      : order_(order),
        outline_(outline),
        launcher_(launcher),
        place_(outline.lease_folder, outline.wish, stands_in_line(order.flags)) {}

  // `fitted` is absent if the driver has not been loaded.
  int live(const JobPlan& plan, const RunOrigin& origin, std::optional<FittedRun> fitted) {
    launcher_.register_job({.kind = "run",
                            .command = order_.shown,
                            .working_folder = origin.folder,
                            .git_commit = origin.commit,
                            .first_rank = outline_.first_rank,
                            .ranks = outline_.ranks},
                           plan);
    if (!outline_.notice.empty()) launcher_.say("inspan", outline_.notice);
    if (const auto& snapshot = origin.snapshot) {
      launcher_.say("inspan", snapshot->describe());
      if (const auto leak = snapshot->way_out(order_.command)) launcher_.say("warning", *leak);
    }
    return launcher_.run_and_record(own_failure, [&] {
      const QueuedJob queued{
          .place = place_,
          .control = control_,
          .observer = observer_,
          .max_wait = order_.flags.launch.max_wait,
          .folder = launcher_.record() != nullptr ? launcher_.record()->folder : Path()};
      if (const auto status = fitted ? std::nullopt : wait_without_driver(queued)) return *status;
      FittedRun run = fitted ? std::move(*fitted) : RunFitter().fit(order_);
      launcher_.equip(run.options);
      if (const JobRecord* record = launcher_.record()) run.request.job = record->label();
      return report(run_job(run.options, run.pool, run.request, queued), run.options, launcher_);
    });
  }

 private:
  // Returns an exit status if the job is not to run.
  std::optional<int> wait_without_driver(const QueuedJob& queued) {
    if (const auto status = launcher_.pass_gate(control_, outline_.lease_folder)) return status;
    place_.renew();
    place_.join();
    launcher_.leave_gate();
    observer_.waiting();
    if (sleep_in_line(queued)) return std::nullopt;
    place_.leave();
    const Seconds waited = Clock::now() - place_.joined_at();
    log_use(outline_.lease_folder, kind_of(outline_.wish), waited, {.waited = waited});
    return launcher_.stopped_by(control_.stop_signal());
  }

  const RunOrder& order_;
  const RunOutline& outline_;
  Launcher& launcher_;
  JobControl control_;
  QueuePlace place_;
  JobObserver observer_{
      .note = [this](const std::string& text) { launcher_.say("inspan", text); },
      .warn = [this](const std::string& text) { launcher_.say("warning", text); },
      // With --max-wait 0, whoever detaches wants to hear whether it got the devices.
      .waiting =
          [this] {
            if (order_.flags.launch.max_wait != 0s) launcher_.ready();
          },
      .leased =
          [this](const Lease& lease) {
            launcher_.set_devices(indices_of(lease.devices()));
            launcher_.ready();
          }};
};

}  // namespace

RunOrigin::RunOrigin() : commit(checked_out_commit()) {
  std::error_code ignored;
  folder = std::filesystem::current_path(ignored);
}

void RunOrigin::take_snapshot(std::span<RunOrder> orders) {
  const Snapshot& copy = snapshot.emplace();
  for (RunOrder& order : orders) {
    for (auto& word : order.command) word = copy.translate(word);
  }
  copy.enter();
}

int launch(const RunFlags& flags, const std::vector<std::string>& command) {
  const JobPlan plan = flags.job.plan(shell_line_without_passwords(command));
  Launcher launcher(flags.launch.detach, {.result = print_result, .message = print_message});
  RunOrder order{
      .flags = flags,
      .command = command,
      .shown = plan.reruns ? plan.reruns->command : shell_line_without_passwords(command)};
  RunOrigin origin;
  if (may_wait_long(flags)) {
    const RunOutline outline = outline_runs({&order, 1}, [](std::size_t) { return ""; }).front();
    if (flags.launch.snapshot) origin.take_snapshot({&order, 1});
    return launch_outlined(order, outline, plan, origin, launcher);
  }
  RunFitter fitter;
  if (flags.launch.snapshot) {
    fitter.pool_for(order);  // so that a refusal leaves no copy behind
    origin.take_snapshot({&order, 1});
  }
  FittedRun fitted = fitter.fit(order);
  const RunOutline outline = fitted.outline;
  return RunLife(order, outline, launcher).live(plan, origin, std::move(fitted));
}

int launch_outlined(const RunOrder& order, const RunOutline& outline, const JobPlan& plan,
                    const RunOrigin& origin, Launcher& launcher) {
  return RunLife(order, outline, launcher).live(plan, origin, std::nullopt);
}

}  // namespace inspan

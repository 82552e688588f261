#include "ui/cli/tune_launch.h"

#include "base/text.h"
#include "jobs/launch/snapshot.h"
#include "tuning/loop/trial_packing.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

// From here on, the working folder is the copy.
void move_into(const Snapshot& snapshot, SearchOptions& options) {
  options.command.rewrite([&](const std::string& word) {
    return contains(word, "{config:") ? word : snapshot.translate(word);
  });
  for (auto& word : options.code_words) word = snapshot.translate(word);
  if (!options.storage.is_server())
    options.storage.file = std::filesystem::absolute(options.storage.file);
  options.snapshot = snapshot.folder();
  snapshot.enter();
}

// Returns how many trials the limit on open files allows at once, after raising it if need be.
std::size_t fit_to_file_limit(const SearchOptions& options) {
  constexpr std::size_t own = 32;
  // A lock and a rank's line for each device, the lease's claims and records, the keeper's line and
  // output, the channel, the port and one for what comes and goes.
  const std::size_t each =
      (2 * options.request.demand.count) + (options.request.demand.share > 0 ? 12 : 10);
  const std::size_t limit = raise_open_file_limit(own + (each * options.parallel));
  return std::max<std::size_t>((limit - std::min(limit, own)) / each, 1);
}

// The command of a trial whose parameters are all at one end of their ranges.
std::vector<std::string> command_at(const CommandTemplate& command, double Parameter::* end) {
  Point point;
  for (const auto& parameter : command.space()) point.push_back(parameter.*end);
  return command.fill(settings_at(command.space(), point), ".");
}

std::optional<LauncherPlan> launcher_of(const CommandTemplate& command) {
  // If the count of ranks is searched too, the lease has to fit the highest.
  const auto ranks = [](const std::optional<LauncherPlan>& plan) {
    return plan && plan->ranks ? plan->ranks->value : 0;
  };
  return std::ranges::max(
      {read_launcher(command_at(command, &Parameter::low), current_environment()),
       read_launcher(command_at(command, &Parameter::high), current_environment())},
      {}, ranks);
}

std::size_t trials_that_fit(const Pool& pool, const SearchOptions& options) {
  const Demand& demand = options.request.demand;
  if (demand.share == 0) {
    return pool.devices().size() / demand.count *
           (options.packs_by_load ? TrialPacking::most : options.per_device);
  }
  std::size_t shares = 0;
  for (const Device& device : pool.devices())
    shares += (pool.enclosing_share() > 0 ? pool.enclosing_share() : device.memory.value_or(0)) /
              demand.share;
  return shares / demand.count;
}

// Returns how many trials fit at once.
std::size_t fit_to_machine(const TuneFlags& flags, const std::optional<LauncherPlan>& launcher,
                           Pool& pool, SearchOptions& options) {
  // So that a search on a login node does not swamp it.
  constexpr std::size_t usual_cpu_leases = 4;
  // The study's name has the count from -g alone, and so stays as earlier releases made it.
  options.request.demand.count = flags.launch.device_count(launcher, pool).value_or(1);
  options.run_words = flags.launch.run_words(options.request.demand.count);
  if (!options.snapshot.empty())
    options.run_words.insert(options.run_words.begin(), {"env", "-C", options.snapshot});
  const bool on_cpus = pool.machine().kind() == DeviceKind::cpu;
  if (on_cpus) options.request.demand.share = 0;
  options.packs_by_load = options.packs_by_load && !on_cpus;
  if (options.packs_by_load) pool.need_sharing("--per-gpu auto");
  if (options.per_device > 1) pool.need_sharing(fmt::format("--per-gpu {}", options.per_device));
  pool.require(options.request.demand.count);
  options.job = flags.launch.job_options(command_at(options.command, &Parameter::low), pool,
                                         Interpreter::by_name, /*is_trial=*/true);
  if (!options.definition.launch.empty()) leave_launch(options.job.environment);
  if (options.warm) find_python_entry(options.job.command);
  const std::size_t fitting = trials_that_fit(pool, options);
  options.parallel = std::min(
      fitting, flags.parallel.value_or(on_cpus ? usual_cpu_leases * options.per_device : fitting));
  options.job.python_hooks = {"importing", "imports"};
  if (options.parallel > 1) options.job.python_hooks.emplace_back("writes");
  return fitting;
}

}  // namespace

int launch_search(const TuneFlags& flags, SearchOptions& options,
                  const std::function<int(const LaunchedSearch&)>& work) {
  JobPlan plan = flags.job.plan(options.request.command);
  // A script has started it, or it is a part of `inspan study repeat`.
  if (flags.host || flags.launch.caller != 0 || !options.repeats.empty()) plan.invocation = {};
  Launcher launcher(flags.launch.detach, {.result = print_result, .message = print_message});
  const auto own_launcher = launcher_of(options.command);
  Pool pool = flags.launch.pool(own_launcher);
  SearchView view(options, flags.log_file, launcher);
  std::optional<Snapshot> snapshot;
  if (flags.launch.snapshot && !flags.check) move_into(snapshot.emplace(), options);
  const std::size_t fitting = fit_to_machine(flags, own_launcher, pool, options);

  launcher.register_job({.kind = "tune",
                         .command = options.request.command,
                         .working_folder = options.project_folder,
                         .git_commit = options.definition.commit},
                        plan);
  launcher.equip(options.job);
  if (const JobRecord* record = launcher.record()) options.request.job = record->label();
  if (snapshot) view.note(snapshot->describe());
  if (const auto leak = snapshot ? snapshot->way_out(options.code_words) : std::nullopt)
    view.warn(*leak);
  if (const std::size_t most = fit_to_file_limit(options); most < options.parallel) {
    if (!options.packs_by_load)
      view.warn(
          fmt::format("only {} of {} run at once, since the hard limit on open files is too low; "
                      "see ulimit -Hn",
                      most, count_of(options.parallel, "trial")));
    options.parallel = most;
  }
  if (const auto notice = cpu_notice(pool, flags.launch)) view.note(*notice);
  if (own_launcher && own_launcher->gpus && pool.machine().kind() == DeviceKind::gpu) {
    view.note(fmt::format("{} ties every trial to the same GPUs; without it, trials spread out",
                          own_launcher->gpus->source));
  }
  if (flags.parallel > fitting) {
    view.note(
        fmt::format("only {} can run at once, since trials share a device only as --per-gpu allows",
                    count_of(fitting, "trial")));
  }
  if (options.job.single && !flags.launch.single && options.request.demand.count > 1) {
    view.note("the command starts its own ranks, so the metric is read from all that they print");
  }
  return launcher.run_and_record(1, [&] {
    const auto status = launcher.pass_gate(pool.folder());
    return status ? *status : work({pool, view, launcher});
  });
}

}  // namespace inspan

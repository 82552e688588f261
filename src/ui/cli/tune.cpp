#include "base/terminal_text.h"
#include "base/text.h"
#include "jobs/launch/snapshot.h"
#include "tuning/loop/search.h"
#include "tuning/loop/trial_job.h"
#include "tuning/sweep/sweep.h"
#include "ui/cli/completion.h"
#include "ui/cli/subcommand.h"
#include "ui/cli/tune_flags.h"
#include "ui/cli/tune_script.h"
#include "ui/text/check_text.h"
#include "ui/text/outcome_text.h"
#include "ui/text/search_view.h"

namespace inspan {
namespace {

StudyOutcome outcome_of_search(const SearchOptions& options, const SearchResult& result) {
  StudyOutcome outcome = outcome_of(result.results);
  for (const auto& warning : result.warnings) outcome.caveats.push_back({.text = warning});
  if (outcome.best == nullptr || !outcome.best->point) return outcome;
  const Trial& best = *outcome.best;
  if (std::error_code ignored; options.command.uses_trial_folder() || options.hosted) {
    std::filesystem::create_directories(rerun_folder(result.study, best.number), ignored);
  }
  // Optuna has run it.
  if (best.reproduce.empty())
    outcome.reproduce = reproducing_command(options, result.study, best.number, best.settings);
  return outcome;
}

int report_search(const TuneFlags& flags, const SearchOptions& options, const Pool& pool,
                  const SearchResult& result, SearchView& view, Launcher& launcher) {
  const StudyOutcome outcome = outcome_of_search(options, result);
  const std::string failures = failure_summary(result.results, noun_for(pool.machine().kind()));
  if (!failures.empty()) view.note(failures);
  if (result.stop_signal != 0 && flags.fresh && options.hosted &&
      !options.hosted->is_reproducible) {
    view.note(fmt::format("stopped; with study=\"{}\", the same call resumes the search",
                          result.study.name));
  } else if (result.stop_signal != 0) {
    view.note("stopped; the same command resumes the search");
  }
  const std::string summary = outcome.best != nullptr ? facts_text(best_facts(outcome)) : "";
  view.log(summary);
  if (flags.json) {
    for (const auto& [label, text] : caveat_facts(outcome)) print_message(labelled(label, text));
  }
  print_result(flags.json ? dump_json(outcome_json(outcome, all_trials(result.results)), 2) + "\n"
                          : summary);
  if (result.stop_signal != 0) return launcher.stopped_by(result.stop_signal);
  const bool has_results = std::ranges::any_of(result.results.trials, &Trial::is_complete);
  if (result.error.empty() && has_results && !options.definition.objective().ranks_trials()) {
    view.note(
        "the search names no metric, so no trial is the best; --minimize or --maximize would");
    return 0;
  }
  if (result.error.empty() && (outcome.best != nullptr || options.total == 0)) return 0;
  const char* lack = has_results ? "no trial meets its constraints" : "no trial has a result";
  view.fail(result.error.empty() ? lack : result.error);
  return 1;
}

int check_and_report(const TuneFlags& flags, const SearchOptions& options, const Pool& pool,
                     SearchView& view, Launcher& launcher) {
  const TrialCheck check =
      check_trial(options, pool, [&](const std::string& text) { view.note(text); });
  const std::string& metric = options.metric.name;
  print_result(flags.json ? dump_json(check_json(check, metric), 2) + "\n"
                          : check_text(check, metric));
  if (check.stop_signal != 0) return launcher.stopped_by(check.stop_signal);
  if (check.failure.empty()) return 0;
  view.fail(check.failure);
  return 1;
}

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
  // A lock and a rank's line for each device, and the lease's record, the keeper's line and output,
  // the channel, the port and one for what comes and goes.
  const std::size_t each = (2 * options.request.demand.count) + 6;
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
  if (options.per_device > 1) pool.need_sharing(fmt::format("--per-gpu {}", options.per_device));
  pool.require(options.request.demand.count);
  options.job = flags.launch.job_options(command_at(options.command, &Parameter::low), pool,
                                         Interpreter::by_name, /*is_trial=*/true);
  options.job.cores = std::max<std::size_t>(options.job.cores / options.per_device, 1);
  if (!options.definition.launch.empty()) leave_launch(options.job.environment);
  if (options.warm) find_python_entry(options.job.command);
  const bool on_cpus = pool.machine().kind() == DeviceKind::cpu;
  const std::size_t fitting =
      pool.devices().size() / options.request.demand.count * options.per_device;
  options.parallel = std::min(
      fitting, flags.parallel.value_or(on_cpus ? usual_cpu_leases * options.per_device : fitting));
  options.job.python_hooks = {"importing", "imports"};
  if (options.parallel > 1) options.job.python_hooks.emplace_back("writes");
  return fitting;
}

int tune(const TuneFlags& flags, const CLI::App& parser, const std::vector<std::string>& command) {
  if (flags.check && flags.launch.detach)
    throw UsageError("--check shows what it finds, so it does not go with --detach");
  if (!flags.host && is_search_script(flags, command))
    return run_search_script(flags, parser, command);
  const auto host = flags.host ? std::make_unique<ScriptHost>(Fd(*flags.host)) : nullptr;
  SearchOptions options =
      to_search_options(flags, command, host ? &host->search() : nullptr, print_warning);
  if (options.is_steered() && !flags.check) {
    host->take_turn_at(options.storage.home() / ".locks" / file_name_for(options.study_name),
                       [](const std::string& text) { print_message(labelled("inspan", text)); });
  }
  Launcher launcher(flags.launch.detach, {.result = print_result, .message = print_message});
  const auto own_launcher = launcher_of(options.command);
  Pool pool = flags.launch.pool(own_launcher);
  SearchView view(options, flags.log_file, launcher);
  std::optional<Snapshot> snapshot;
  if (flags.launch.snapshot && !flags.check) move_into(snapshot.emplace(), options);
  const std::size_t fitting = fit_to_machine(flags, own_launcher, pool, options);

  launcher.register_job(
      {.kind = "tune", .command = options.request.command, .git_commit = options.definition.commit},
      options.job);
  if (snapshot) view.note(snapshot->describe());
  if (const auto leak = snapshot ? snapshot->way_out(options.code_words) : std::nullopt)
    view.warn(*leak);
  if (const std::size_t most = fit_to_file_limit(options); most < options.parallel) {
    view.warn(fmt::format(
        "only {} of {} run at once, since the hard limit on open files is too low; see ulimit -Hn",
        most, count_of(options.parallel, "trial")));
    options.parallel = most;
  }
  if (const auto notice = cpu_notice(pool, flags.launch.cpu)) view.note(*notice);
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
    if (flags.check) return check_and_report(flags, options, pool, view, launcher);
    const SearchResult result = run_search(options, pool, view, host.get());
    return report_search(flags, options, pool, result, view, launcher);
  });
}

}  // namespace

Subcommand add_tune(CLI::App& app) {
  auto flags = std::make_shared<TuneFlags>();
  auto* parser =
      app.add_subcommand("tune", "Search hyperparameters, with exclusive devices for each trial");
  const auto option = [&](const char* names, auto& target, const char* value, const char* help) {
    return parser->add_option(names, target, help)->option_text(value);
  };
  option("-n,--trials", flags->total, "TOTAL", "How many trials the study should have in all")
      ->transform(is_count());
  option("--minimize", flags->minimize, "METRIC", "The metric to make small");
  option("--maximize", flags->maximize, "METRIC", "The metric to make large");
  option("--metric-regex", flags->metric_regex, "REGEX",
         "Read the metric from this pattern's group");
  option("--result", flags->result, "WHICH",
         "A trial's result is its last value (the default) or its best");
  option("--param", flags->params, "NAME=RANGE", "Declare a parameter beside the command")
      ->allow_extra_args(false);
  option("--space", flags->space, "FILE", "Declare them in a YAML or JSON file");
  option("--try", flags->tries, "NAME=VALUE,...", "Run this configuration first")
      ->allow_extra_args(false);
  option("--sampler", flags->sampler, "NAME", "auto (the default), gp, tpe, random or grid");
  option("--prune", flags->prune, "NAME",
         "Stop poor trials early: asha, median or none (the default)");
  add_duration(
      *parser, "--timeout", [flags](auto time) { flags->timeout = time; },
      "Stop the whole search after so long");
  option("--seed", flags->seed, "S", "Make the sampler repeatable");
  option("--parallel", flags->parallel, "K", "Run at most K trials at once")->transform(is_count());
  option("--per-gpu", flags->per_device, "K", "Pack K trials on each device")
      ->transform(is_count());
  parser->add_flag("--warm", flags->warm, "Start Python and PyTorch once, not in each trial");
  option("--python", flags->python, "PROGRAM", "Run a .py file or a function with this Python");
  option("--study", flags->study, "NAME", "Name the study (default: from the command)");
  option("--storage", flags->storage, "URL",
         "postgresql://..., sqlite:///FILE or a path (default inspan-runs/studies.db)");
  auto* fresh = parser->add_flag("--new", flags->fresh, "Start a new study, and keep the old one");
  parser->add_flag("--resume", flags->resume, "Resume although the script has changed")
      ->excludes(fresh)
      ->option_text(" ");
  fresh->option_text(" ");
  parser->add_flag("--retry-failed", flags->retry_failed, "Run the study's failed trials again");
  parser->add_flag("--check", flags->check,
                   "Run one trial up to its first values, and show what is read");
  option("--log-file", flags->log_file, "FILE", "Also append a line a trial to this file");
  parser->add_flag("--json", flags->json, "Print the best trial and all others as JSON");
  // For the Python package alone.
  parser->add_option("--host", flags->host)->group("");
  parser->add_option("--caller", flags->launch.caller)->group("");
  flags->launch.add_to(*parser);
  flags->launch.add_snapshot_to(*parser);
  parser->usage(
      "inspan tune [OPTIONS] SEARCH.py [ARG...]\n"
      "inspan tune -n TOTAL (--minimize|--maximize) METRIC [OPTIONS] [--] COMMAND...\n"
      "inspan tune -n TOTAL (--minimize|--maximize) METRIC [OPTIONS] FILE.py:FUNCTION\n"
      "inspan tune [OPTIONS] SWEEP.yaml");
  parser->footer(
      "SEARCH.py is a script that starts a search with Optuna, Ray Tune, W&B or Hydra.\n"
      "In COMMAND, a value may be uniform(a,b[,step]), loguniform(a,b), int(a,b[,step]),\n"
      "logint(a,b) or choice(x,y,...), and {trial_dir} is the trial's own folder.\n"
      "{config:FILE} is the trial's copy of a YAML or JSON file, which may hold ranges.\n\n"
      "Examples:\n"
      "  inspan tune search.py\n"
      "  inspan tune -n 100 --minimize val_loss -- \\\n"
      "      python train.py --lr 'loguniform(1e-5,1e-1)' --batch-size 'choice(32,64,128)'\n"
      "  inspan tune -n 100 --minimize loss --prune asha --warm search.py:objective");
  return {.parser = parser,
          .run = [flags, parser](const auto& command) { return tune(*flags, *parser, command); },
          .takes_command = true,
          .is_command_file = is_sweep_file,
          .offers = {{"--sampler", offer_words("auto gp tpe random grid")},
                     {"--prune", offer_words("asha median none")},
                     {"--result", offer_words("last best")},
                     {"--study", offer_studies}}};
}

}  // namespace inspan

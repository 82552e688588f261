#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "cli/launch_flags.h"
#include "cli/subcommand.h"
#include "os/host.h"
#include "study/location.h"
#include "tune/identity.h"
#include "view/search_view.h"
#include "view/trial_text.h"

namespace inspan {
namespace {

struct TuneFlags {
  LaunchFlags launch;
  std::optional<std::size_t> total;
  std::optional<std::string> minimize;
  std::optional<std::string> maximize;
  std::optional<std::string> metric_regex;
  std::optional<std::string> study;
  std::string storage{default_storage};
  std::optional<std::string> seed;
  std::string sampler = "auto";
  std::optional<std::size_t> parallel;
  std::optional<std::string> log_file;
  bool fresh = false;
  bool resume = false;
  bool json = false;
};

std::string checked_name(const std::string& name, std::string_view flag) {
  if (trim(name).empty() || printable(name) != name || name.size() > 400) {
    throw UsageError("{} needs a printable name of 1 to 400 bytes (got \"{}\")", flag, name);
  }
  return name;
}

MetricSpec metric_of(const TuneFlags& flags) {
  if (flags.minimize.has_value() == flags.maximize.has_value()) {
    throw UsageError("pass either --minimize METRIC or --maximize METRIC");
  }
  const char* flag = flags.minimize ? "--minimize" : "--maximize";
  MetricSpec metric{.name =
                        checked_name(flags.minimize.value_or(flags.maximize.value_or("")), flag)};
  if (metric.name.starts_with('-') || normalise_name(metric.name).empty()) {
    throw UsageError("{} needs the name of a metric, such as val_loss (got \"{}\")", flag,
                     metric.name);
  }
  if (flags.metric_regex) metric.regex.emplace(*flags.metric_regex);
  return metric;
}

std::uint64_t seed_of(const TuneFlags& flags) {
  if (!flags.seed) return random_bits();
  if (const auto seed = parse_integer(*flags.seed)) return *seed;
  throw UsageError("--seed must be a whole number (got \"{}\")", *flags.seed);
}

// All that can be checked without looking at the machine.
SearchOptions describe_search(const TuneFlags& flags, const std::vector<std::string>& command) {
  SearchOptions options{.command = CommandTemplate(command), .metric = metric_of(flags)};
  const Space& space = options.command.space();
  if (space.empty()) {
    throw UsageError(
        "the command has no parameter to search\n"
        "put a quoted range in place of a value, as in --lr 'loguniform(1e-5,1e-1)'");
  }
  options.definition = {.direction = flags.minimize ? Direction::minimize : Direction::maximize,
                        .metric = options.metric.name,
                        .metric_regex = flags.metric_regex.value_or(""),
                        .space = space,
                        .command = command,
                        .scripts = fingerprint_scripts(command)};
  options.sampler = choose_sampler(flags.sampler, space);
  options.seed = seed_of(flags);
  if (!flags.total && flags.sampler != "grid")
    throw UsageError("pass the total number of trials with -n");
  options.total = flags.total.value_or(point_count(space).value_or(0));
  options.database = parse_storage(flags.storage);
  options.request = flags.launch.request(flags.launch.gpus.value_or(1), command);
  options.run_words = flags.launch.run_words();
  options.study_name = flags.study
                           ? checked_name(*flags.study, "--study")
                           : default_study_name(options.definition, std::filesystem::current_path(),
                                                options.request.demand.count);
  if (flags.fresh) options.start_mode = StartMode::fresh;
  if (flags.resume) options.start_mode = StartMode::resume;
  return options;
}

std::string command_for_best(const SearchOptions& options, const SearchResult& result) {
  if (!result.best || !result.best->point) return "";
  const Trial& best = *result.best;
  if (std::error_code ignored; options.command.uses_trial_folder()) {
    std::filesystem::create_directories(rerun_folder(result.study, best.number), ignored);
  }
  if (!best.reproduce.empty()) return best.reproduce;
  return reproducing_command(options, result.study, best.number, *best.point);
}

int search_and_report(const TuneFlags& flags, const SearchOptions& options, const Pool& pool,
                      SearchView& view, Launcher& launcher) {
  const SearchResult result = run_search(options, pool, view);
  const std::string reproduce = command_for_best(options, result);
  const std::string summary = search_summary(options, result, reproduce);
  if (result.stop_signal != 0) view.note("stopped; the same command resumes the search");
  view.log(summary);
  print_result(flags.json ? search_json(options, result, reproduce) : summary);
  if (result.stop_signal != 0) return launcher.stopped_by(result.stop_signal);
  if (result.error.empty() && result.best) return 0;
  view.fail(result.error.empty() ? "no trial has a result" : result.error);
  return 1;
}

int tune(const TuneFlags& flags, const std::vector<std::string>& command) {
  // So that a search on a login node does not swamp it.
  constexpr std::size_t usual_cpu_trials = 4;
  SearchOptions options = describe_search(flags, command);
  Launcher launcher(flags.launch.detach);
  const Pool pool(flags.launch.pool_options(), current_environment());
  pool.require(options.request.demand.count);
  Point lowest;
  for (const auto& parameter : options.command.space()) lowest.push_back(parameter.low);
  options.job =
      flags.launch.job_options(options.command.fill(lowest, "."), pool, Interpreter::by_name);
  const bool on_cpus = pool.machine().kind() == DeviceKind::cpu;
  const std::size_t fitting = pool.devices().size() / options.request.demand.count;
  options.parallel =
      std::min(fitting, flags.parallel.value_or(on_cpus ? usual_cpu_trials : fitting));

  SearchView view(options, flags.log_file, launcher);
  launcher.enrol({.kind = "tune", .command = options.request.command}, options.job);
  if (const auto notice = cpu_notice(pool, flags.launch.cpu)) view.note(*notice);
  if (flags.parallel > fitting) {
    view.note(fmt::format("only {} can run at once, since trials never share a device",
                          count_of(fitting, "trial")));
  }
  if (options.job.single && !flags.launch.single && options.request.demand.count > 1) {
    view.note("the command starts its own ranks, so the metric is read from all that they print");
  }
  return launcher.see_out(1,
                          [&] { return search_and_report(flags, options, pool, view, launcher); });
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
  option("--minimize", flags->minimize, "METRIC", "The printed metric to make small");
  option("--maximize", flags->maximize, "METRIC", "The printed metric to make large");
  option("--metric-regex", flags->metric_regex, "REGEX",
         "Read the metric from this pattern's group");
  option("--sampler", flags->sampler, "NAME", "auto (the default), tpe, random or grid");
  option("--seed", flags->seed, "S", "Make the sampler repeatable");
  option("--parallel", flags->parallel, "K", "Run at most K trials at once")->transform(is_count());
  option("--study", flags->study, "NAME", "Name the study (default: from the command)");
  option("--storage", flags->storage, "URL",
         "sqlite:///FILE or a path (default inspan-runs/studies.db)");
  auto* fresh = parser->add_flag("--new", flags->fresh, "Start a new study, and keep the old one");
  parser->add_flag("--resume", flags->resume, "Resume although the script has changed")
      ->excludes(fresh)
      ->option_text(" ");
  fresh->option_text(" ");
  option("--log-file", flags->log_file, "FILE", "Also append a line a trial to this file");
  parser->add_flag("--json", flags->json, "Print the best trial and all others as JSON");
  flags->launch.add_to(*parser);
  parser->usage("inspan tune -n TOTAL (--minimize|--maximize) METRIC [OPTIONS] [--] COMMAND...");
  parser->footer(
      "In COMMAND, a value may be uniform(a,b[,step]), loguniform(a,b), int(a,b[,step]),\n"
      "logint(a,b) or choice(x,y,...), and {trial_dir} is the trial's own folder.\n\n"
      "Example:\n"
      "  inspan tune -n 100 --minimize val_loss -- \\\n"
      "      python train.py --lr 'loguniform(1e-5,1e-1)' --batch-size 'choice(32,64,128)'");
  return {.parser = parser,
          .run = [flags](const auto& command) { return tune(*flags, command); },
          .takes_command = true};
}

}  // namespace inspan

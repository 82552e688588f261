#include "ui/cli/tune_flags.h"

#include <algorithm>
#include <set>

#include "base/numbers.h"
#include "base/option_errors.h"
#include "base/secrets.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "machine/os/git.h"
#include "machine/os/host.h"
#include "tuning/loop/identity.h"
#include "tuning/search/distribution.h"
#include "tuning/search/expression.h"
#include "tuning/search/python_function.h"
#include "tuning/study/metric_name.h"
#include "ui/cli/tune_target.h"

namespace inspan {
namespace {

std::string checked_name(const std::string& name, std::string_view flag) {
  if (!is_printable_name(name) || name.size() > longest_name) {
    throw UsageError("{} needs a printable name of 1 to {} bytes (got \"{}\")", flag, longest_name,
                     name);
  }
  return name;
}

void require_metric_name(const std::string& name, std::string_view flag) {
  if (checked_name(name, flag).starts_with('-') || normalise_name(name).empty())
    throw UsageError("{} needs the name of a metric, such as val_loss (got \"{}\")", flag, name);
}

std::vector<Objective> objectives_of(const TuneFlags& flags, const Sweep& sweep,
                                     const HostedSearch* hosted) {
  constexpr std::size_t most = 6;
  std::vector<Objective> objectives = flags.objectives;
  if (objectives.empty() && sweep.metric) {
    require_metric_name(*sweep.metric, "the sweep's metric");
    return {{*sweep.metric, sweep.maximizes ? Direction::maximize : Direction::minimize}};
  }
  if (objectives.empty() && hosted != nullptr) return {{std::string(no_metric)}};
  if (objectives.empty()) throw UsageError("pass --minimize METRIC or --maximize METRIC");
  if (objectives.size() > most)
    throw UsageError(
        "a search can have {} objectives (got {}); make the others constraints with --require",
        most, objectives.size());
  if (objectives.size() > 1 && hosted != nullptr && hosted->steers)
    throw UsageError("this script ranks its own trials, so name its several objectives there");
  for (std::set<std::string> names; const auto& [metric, direction] : objectives) {
    require_metric_name(metric, fmt::format("--{}", to_string(direction)));
    if (!names.insert(normalise_name(metric)).second)
      throw UsageError("{} is named as an objective twice", metric);
  }
  return objectives;
}

std::vector<Constraint> constraints_of(const TuneFlags& flags) {
  std::vector<Constraint> constraints;
  for (const auto& text : flags.constraints)
    require_metric_name(constraints.emplace_back(parse_constraint(text)).metric, "--require");
  return constraints;
}

// They resume from a checkpoint in the trial's folder, unless they are given another.
bool is_resuming_recipe(std::span<const std::string> command) {
  const std::string program = Path(command.front()).filename();
  if (program != "inspan-train" &&
      (program != "inspan" || command.size() < 2 || command[1] != "train"))
    return false;
  const auto out = std::ranges::find_if(
      command, [](const auto& word) { return word == "--out" || word.starts_with("--out="); });
  return out == command.end() || contains(*out, "{trial_dir}") ||
         (out + 1 != command.end() && contains(out[1], "{trial_dir}"));
}

Scheduler scheduler_of(const TuneFlags& flags, const Sweep& sweep, const SearchOptions& options) {
  Scheduler scheduler = sweep.scheduler;
  if ((flags.budget || flags.resumable) && scheduler.kind == Scheduler::Kind::none)
    scheduler.kind = Scheduler::Kind::automatic;
  if (flags.prune) scheduler.kind = parse_scheduler(*flags.prune);
  if (flags.budget) scheduler.budget = parse_budget(*flags.budget);
  scheduler.reports = flags.reports;
  if (flags.resumable && options.is_steered()) {
    throw UsageError(
        "--resumable does not go with a script that keeps its own trials\n"
        "Ray's checkpoints are used without it, and an Optuna objective can be named as "
        "FILE.py:FUNCTION");
  }
  scheduler.can_resume = flags.resumable || (scheduler.kind == Scheduler::Kind::automatic &&
                                             is_resuming_recipe(sweep.command));
  return scheduler;
}

// What `inspan study` and a later --resume need to know.
Json facts_of(const TuneFlags& flags, const SearchOptions& options,
              std::span<const std::string> typed) {
  const Budget& budget = options.scheduler.budget;
  return {{"project", options.storage.is_server() ? Path() : options.project_folder},
          {"working_folder", options.project_folder},
          {"devices_per_trial", options.request.demand.count},
          {"typed", options.hosted ? Json() : Json(shell_line_without_passwords(typed))},
          {"options", shell_line_without_passwords(flags.trial_options)},
          {"reports", flags.reports},
          {"budget", {{"trainings", budget.trainings}, {"seconds", budget.seconds}}}};
}

std::uint64_t seed_of(const TuneFlags& flags) {
  if (!flags.seed) return random_bits();
  if (const auto seed = parse_integer(*flags.seed)) return *seed;
  throw UsageError("--seed must be a whole number (got \"{}\")", *flags.seed);
}

// An objective's values can be checked only when it asks for them.
Json read_try(const std::string& text, const Space& space) {
  Json values = parse_configuration(text);
  if (space.empty()) return values;
  std::vector<std::string> names;
  for (const auto& parameter : space) names.push_back(parameter.name);
  Json checked = Json::object();
  for (const auto& [typed, value] : values.items()) {
    auto parameter = std::ranges::find(space, typed, &Parameter::name);
    if (parameter == space.end())
      parameter = std::ranges::find(space, replace_all(typed, "-", "_"), &Parameter::name);
    if (parameter == space.end()) {
      throw UsageError("--try names \"{}\", but the parameters are {}{}", typed, join(names, ", "),
                       suggestion(typed, names));
    }
    const auto admitted = from_external(*parameter, value);
    if (!admitted)
      throw UsageError("--try has {}={}, which is outside {}", typed, dump_json(value),
                       parameter->describe());
    checked[parameter->name] = to_external(*parameter, *admitted);
  }
  return checked;
}

void plan_method(const TuneFlags& flags, const Sweep& sweep, SearchOptions& options) {
  const Space& space = options.command.space();
  const std::string sampler = flags.sampler.value_or(sweep.sampler.value_or("auto"));
  if (sampler == "grid" && space.empty())
    throw UsageError("--sampler grid needs the whole space beforehand; declare it with --param");
  options.sampler = choose_sampler(sampler, space);
  if (!flags.earlier_studies.empty() && !is_one_of(sampler, "auto gp"))
    throw UsageError("--from-study needs the sampler auto or gp (got {})", sampler);
  options.scheduler = scheduler_of(flags, sweep, options);
  options.keep_best = flags.keep_best;
  options.seed = seed_of(flags);
  for (const auto& text : flags.tries) options.tries.push_back(read_try(text, space));

  // Whole configurations first, so that what is sampled for the others cannot repeat them.
  std::ranges::stable_partition(options.tries,
                                [&](const Json& values) { return values.size() == space.size(); });

  options.retries_failed = flags.retry_failed;

  const auto total = flags.check ? 1 : (flags.total ? flags.total : sweep.run_cap);
  const bool may_be_endless = options.hosted && options.hosted->is_endless;
  if (!total && sampler != "grid" && flags.timeout == 0s && !flags.budget && !may_be_endless) {
    throw UsageError("pass the total number of trials with -n, a --budget or a --timeout");
  }
  options.total = total.value_or(sampler == "grid" ? point_count(space).value_or(0) : endless);
  options.timeout = flags.timeout;
  if (sweep.metric == options.metric.name && options.definition.objectives.size() == 1)
    options.target = sweep.target;
}

void follow_script(const HostedSearch& hosted, SearchOptions& options) {
  options.hosted = hosted;
  options.metric.is_returned = options.metric.is_returned || hosted.is_metric_returned;
  auto& objectives = options.definition.objectives;
  objectives.insert(objectives.end(), hosted.more_objectives.begin(), hosted.more_objectives.end());
  options.definition.command = hosted.typed;
  options.project_folder = hosted.project_folder;
  options.snapshot = hosted.snapshot;
}

}  // namespace

SearchOptions to_search_options(const TuneFlags& flags, std::vector<std::string> command,
                                const HostedSearch* hosted, const Notify& note) {
  const auto typed = command;
  TuneTarget target = read_target(flags, std::move(command), hosted, note);
  const Sweep& sweep = target.sweep;
  SearchOptions options{.command = std::move(target.command)};
  // Not in the braces: if it threw there, GCC 15 would destroy the member before it twice.
  const auto objectives = objectives_of(flags, sweep, hosted);
  options.metric = {.name = objectives.front().metric,
                    .is_returned = !objectives.front().ranks_trials()};
  if (flags.metric_regex && objectives.front().ranks_trials())
    options.metric.regex.emplace(*flags.metric_regex);
  require_one_of("--result", flags.result, "last best");
  const auto constraints = constraints_of(flags);
  options.definition = {.objectives = objectives,
                        .constraints = constraints,
                        .metric_regex = flags.metric_regex.value_or(""),
                        .keeps_best = flags.result == "best",
                        .space = options.command.space(),
                        .command = sweep.command,
                        .scripts = fingerprint_scripts(sweep.command),
                        .commit = checked_out_commit(),
                        .launch = placement_id(process_variable)};
  options.metric.is_returned = options.metric.is_returned || options.command.space().empty();
  options.metric.lists_all = flags.check;
  options.code_words = sweep.command;
  options.project_folder = std::filesystem::current_path();
  options.config_files = std::move(target.config_files);
  for (const ConfigFile& config : options.config_files) {
    options.definition.scripts[printable(config.file().path().string())] =
        stable_hash(config.file().content());
  }
  options.fills_wandb_config = sweep.is_whole;
  options.reads_wandb_config = target.reads_wandb_config;
  if (hosted != nullptr) follow_script(*hosted, options);
  plan_method(flags, sweep, options);
  options.per_device = flags.per_device;
  options.packs_by_load = flags.packs_by_load;
  if (flags.launch.share > 0 && (flags.per_device > 1 || flags.packs_by_load))
    throw UsageError("--memory gives each trial a share of its own, so leave out --per-gpu");
  options.warm = flags.warm;
  if (hosted != nullptr && flags.warm) options.warm_modules.emplace_back("torch");
  if (parse_function(sweep.command.front())) options.warm_modules.emplace_back("inspan._loading");
  const auto imports_optuna = [](const auto& script) {
    const std::string source = read_file(script.first).value_or("");
    return contains(source, "import optuna") || contains(source, "from optuna");
  };
  if (flags.warm && std::ranges::any_of(options.definition.scripts, imports_optuna))
    options.warm_modules.emplace_back("optuna");

  options.storage = parse_storage(flags.storage);
  options.request = flags.launch.request(flags.launch.gpus.value_or(1), typed);
  // Machines that share a server need not have the project in the same folder.
  const Path folder = options.storage.is_server() ? Path() : options.project_folder;
  options.study_name =
      flags.study ? checked_name(*flags.study, "--study")
                  : default_study_name(options.definition, folder, options.request.demand.count,
                                       sweep.parameters, hosted != nullptr ? hosted->identity : "",
                                       options.is_steered());
  options.is_name_derived = !flags.study && hosted == nullptr;
  options.definition.more_facts = facts_of(flags, options, typed);
  if (flags.fresh) options.start_mode = StartMode::fresh;
  if (flags.resume) options.start_mode = StartMode::resume;
  return options;
}

}  // namespace inspan

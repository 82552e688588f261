#include "ui/cli/tune_flags.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/option_errors.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "machine/os/git.h"
#include "machine/os/host.h"
#include "tuning/loop/identity.h"
#include "tuning/metrics/metric_name.h"
#include "tuning/search/distribution.h"
#include "tuning/search/expression.h"
#include "tuning/search/python_function.h"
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

MetricSpec metric_of(const TuneFlags& flags, const Sweep& sweep, bool is_hosted) {
  if (is_hosted && !flags.minimize && !flags.maximize && !sweep.metric)
    return {.name = std::string(no_metric), .is_returned = true};
  if (flags.minimize ? flags.maximize.has_value() : !flags.maximize && !sweep.metric) {
    throw UsageError("pass either --minimize METRIC or --maximize METRIC");
  }
  const char* flag =
      flags.maximize ? "--maximize" : (flags.minimize ? "--minimize" : "the sweep's metric");
  MetricSpec metric{
      .name = checked_name(
          flags.minimize.value_or(flags.maximize.value_or(sweep.metric.value_or(""))), flag)};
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
  options.scheduler = sweep.scheduler;
  if (flags.prune) options.scheduler.kind = parse_scheduler(*flags.prune);
  options.seed = seed_of(flags);
  for (const auto& text : flags.tries) options.tries.push_back(read_try(text, space));

  // Whole configurations first, so that what is sampled for the others cannot repeat them.
  std::ranges::stable_partition(options.tries,
                                [&](const Json& values) { return values.size() == space.size(); });

  options.retries_failed = flags.retry_failed;

  const auto total = flags.check ? 1 : (flags.total ? flags.total : sweep.run_cap);
  const bool may_be_endless = options.hosted && options.hosted->is_endless;
  if (!total && sampler != "grid" && flags.timeout == 0s && !may_be_endless) {
    throw UsageError("pass the total number of trials with -n, or a --timeout");
  }
  options.total = total.value_or(sampler == "grid" ? point_count(space).value_or(0) : endless);
  options.timeout = flags.timeout;
  if (sweep.metric == options.metric.name) options.target = sweep.target;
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
  options.metric = metric_of(flags, sweep, hosted != nullptr);
  require_one_of("--result", flags.result, "last best");
  const bool maximizes = flags.maximize || (!flags.minimize && sweep.maximizes);
  options.definition = {
      .objectives = {{options.metric.name, maximizes ? Direction::maximize : Direction::minimize}},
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
                                       sweep.parameters, hosted != nullptr ? hosted->identity : "");
  if (flags.fresh) options.start_mode = StartMode::fresh;
  if (flags.resume) options.start_mode = StartMode::resume;
  return options;
}

}  // namespace inspan

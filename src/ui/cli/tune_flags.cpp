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
#include "tuning/sweep/sweep.h"

namespace inspan {
namespace {

std::string checked_name(const std::string& name, std::string_view flag) {
  if (!is_printable_name(name) || name.size() > longest_name) {
    throw UsageError("{} needs a printable name of 1 to {} bytes (got \"{}\")", flag, longest_name,
                     name);
  }
  return name;
}

// The file that the flags or the command name, with the command line's own additions.
Sweep gather_sweep(const TuneFlags& flags, std::vector<std::string> command, const Notify& note) {
  std::optional<std::string> file = flags.space;
  if (is_sweep_file(command.front())) {
    if (file)
      throw UsageError("--space does not go with a sweep file, which has its own parameters");
    file = command.front();
    command.erase(command.begin());
    if (!command.empty() && command.front() == "--") command.erase(command.begin());
  }
  Sweep sweep = file ? read_sweep(*file, current_environment(), note) : Sweep();
  for (const auto& text : flags.params) {
    Declaration declaration{.parameter = parse_declaration(text)};
    const auto replaced = std::ranges::find_if(sweep.parameters, [&](const Declaration& other) {
      return other.parameter.name == declaration.parameter.name && !other.path.empty();
    });
    if (replaced == sweep.parameters.end()) {
      sweep.parameters.push_back(std::move(declaration));
    } else {
      replaced->parameter = std::move(declaration.parameter);
    }
  }
  if (command.empty() && sweep.command.empty()) {
    throw UsageError(
        "{0}:1: the sweep has no \"program\" or \"command\"\nadd one, or name it after the file, "
        "as in: inspan tune {0} train.py",
        file.value_or(""));
  }
  if (command.empty()) return sweep;
  sweep.command = std::move(command);
  const bool has_macro = std::ranges::any_of(
      sweep.command, [](const std::string& word) { return contains(word, "${args"); });
  if (!sweep.parameters.empty() && !has_macro && !parse_function(sweep.command.front()))
    sweep.command.emplace_back("${args}");
  return sweep;
}

std::optional<std::string> why_parameters_may_not_arrive(const Sweep& sweep) {
  const auto& words = sweep.command;
  if (parse_function(words.front())) return std::nullopt;
  const auto has_macro = [](const std::string& word) { return contains(word, "${args"); };
  if (!sweep.parameters.empty() && std::ranges::none_of(words, has_macro)) {
    return "the sweep's command has no place for the parameters, so every trial runs the same "
           "command\n"
           "add ${args} to it, or ${args_no_hyphens}, ${args_json} or ${args_json_file}";
  }
  // The words after a shell's text are its $0, $1 and so on.
  const auto option =
      std::ranges::find_if(words, [](const auto& word) { return is_one_of(word, "-c -lc -ec"); });
  const bool is_shell = option != words.begin() && words.end() - option > 2 &&
                        is_one_of(Path(*(option - 1)).filename().string(), "sh bash zsh dash");
  if (!is_shell || contains(option[1], "$")) return std::nullopt;
  return fmt::format(
      "the parameters follow the text of {} -c, which never reads them\n"
      "end that text with \"$@\", and put a word such as {} after it",
      *(option - 1), *(option - 1));
}

void require_function(const PythonFunction& function) {
  const auto is_word = [](char c) {
    return is_letter(c) || is_digit(c) || c == '_' || static_cast<unsigned char>(c) > 127;
  };
  if (function.name.empty() || !std::ranges::all_of(function.name, is_word)) {
    throw UsageError("a function is named as FILE.py:FUNCTION (got \"{}\" after the colon)",
                     function.name);
  }
  if (std::error_code ignored; !std::filesystem::is_regular_file(function.file, ignored)) {
    throw NotFoundError("cannot run {}: no such file", function.file);
  }
}

CommandTemplate make_template(const TuneFlags& flags, const Sweep& sweep) {
  std::vector<std::string> words = sweep.command;
  const auto function = parse_function(words.front());
  if (function) {
    require_function(*function);
    const bool is_declared = !sweep.parameters.empty() || !CommandTemplate(words).space().empty();
    words.insert(words.begin(), {"${interpreter}", "-m", "inspan.call",
                                 is_declared ? "--config" : "--trial", std::string(config_macro)});
  } else if (flags.python && words.front().ends_with(".py")) {
    words.insert(words.begin(), "${interpreter}");
  }
  for (auto& word : words) {
    if (word != "${interpreter}") continue;
    word = flags.python
               ? *flags.python
               : find_python(sweep.command.front() == "${interpreter}" ? "the sweep"
                                                                       : sweep.command.front(),
                             current_environment())
                     .filename()
                     .string();
  }
  CommandTemplate command(words, sweep.parameters);
  if (command.space().empty() && !function) {
    throw UsageError(
        "the command has no parameter to search\n"
        "put a quoted range in place of a value, as in --lr 'loguniform(1e-5,1e-1)'");
  }
  return command;
}

MetricSpec metric_of(const TuneFlags& flags, const Sweep& sweep) {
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
  if (!total && sampler != "grid" && flags.timeout == 0s) {
    throw UsageError("pass the total number of trials with -n, or a --timeout");
  }
  options.total = total.value_or(sampler == "grid" ? point_count(space).value_or(0) : endless);
  options.timeout = flags.timeout;
  if (sweep.metric == options.metric.name) options.target = sweep.target;
}

}  // namespace

SearchOptions to_search_options(const TuneFlags& flags, std::vector<std::string> command,
                                const Notify& note) {
  const auto typed = command;
  const Sweep sweep = gather_sweep(flags, std::move(command), note);
  SearchOptions options{.command = make_template(flags, sweep)};
  // Not in the braces: if it threw there, GCC 15 would destroy the member before it twice.
  options.metric = metric_of(flags, sweep);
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
  options.metric.is_returned = options.command.space().empty();
  options.metric.lists_all = flags.check;
  options.code_words = sweep.command;
  options.project_folder = std::filesystem::current_path();
  if (const auto doubt = why_parameters_may_not_arrive(sweep)) note(*doubt);
  plan_method(flags, sweep, options);
  options.per_device = flags.per_device;
  options.warm = flags.warm;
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
  const Path folder = options.storage.is_server() ? Path() : std::filesystem::current_path();
  options.study_name = flags.study
                           ? checked_name(*flags.study, "--study")
                           : default_study_name(options.definition, folder,
                                                options.request.demand.count, sweep.parameters);
  if (flags.fresh) options.start_mode = StartMode::fresh;
  if (flags.resume) options.start_mode = StartMode::resume;
  return options;
}

}  // namespace inspan

#include "ui/cli/study_repeat.h"

#include <CLI/CLI.hpp>

#include "base/text.h"
#include "tuning/search/distribution.h"
#include "tuning/search/expression.h"
#include "tuning/search/python_function.h"
#include "ui/cli/tune_launch.h"
#include "ui/cli/tune_options.h"
#include "ui/text/console.h"
#include "ui/text/outcome_text.h"
#include "ui/text/repeats_text.h"

namespace inspan {
namespace {

using CommandWords = std::vector<std::string>;

constexpr std::size_t most_runs = 10'000;

std::string text_in(const Json& record, const char* key) {
  return record.contains(key) && record[key].is_string() ? record[key].get<std::string>() : "";
}

// Release 0.1.0 has kept only the command and the space. The rest shows in a trial's own command.
CommandWords options_of_old_study(const Json& record, const CommandWords& command,
                                  const Trial& best) {
  CommandWords options;
  const CommandWords line = shell_words(best.reproduce);
  const auto run = std::ranges::find(line, "run");
  if (run != line.end()) options.assign(run + 1, std::find(run, line.end(), "--"));
  if (const auto regex = text_in(record, "metric_regex"); !regex.empty())
    options.push_back("--metric-regex=" + regex);
  if (text_in(record, "result") == "best") options.emplace_back("--result=best");
  const Space in_command = CommandTemplate(command).space();
  for (const Json space = record.value("space", Json::object());
       const auto& [name, distribution] : space.items()) {
    const auto parameter = from_distribution(name, distribution);
    if (parameter && std::ranges::count(in_command, name, &Parameter::name) == 0)
      options.push_back(fmt::format("--param={}={}", name, parameter->describe()));
  }
  return options;
}

// The flags and the command with which the search ran its trials.
std::pair<TuneFlags, CommandWords> recall_search(const StudyResults& search, const Trial& best,
                                                 const RepeatFlags& asked) {
  const Json& record = search.study.record;
  const bool is_old = !record.contains("typed");
  CommandWords command = shell_words(text_in(record, is_old ? "command" : "typed"));
  const bool is_script =
      !command.empty() && !record.contains("space") && !parse_function(command.front());
  if ((command.empty() || is_script) && !asked.function) {
    throw UsageError(
        "study {} was started by {}, so Inspan has no command for one of its trials\n"
        "name its objective with --function FILE.py:FUNCTION",
        search.study.name, record.empty() ? "Optuna" : "a script");
  }
  CommandWords options = is_old ? options_of_old_study(record, command, best)
                                : shell_words(text_in(record, "options"));
  TuneFlags flags;
  CLI::App parser;
  add_tune_options(parser, flags);
  try {
    parser.parse(CommandWords(options.rbegin(), options.rend()));
  } catch (const CLI::ParseError& error) {
    throw Error("the options that study {} has stored cannot be read: {}", search.study.name,
                error.what());
  }
  flags.objectives = search.study.objectives;
  flags.constraints = search.study.constraints();
  flags.storage = search.location.is_server()
                      ? search.location.server
                      : std::filesystem::absolute(search.location.file).string();
  flags.total = 1;
  flags.prune = "none";
  flags.sampler = "random";
  flags.resume = true;
  if (asked.devices) flags.launch.devices = asked.devices;
  if (asked.parallel) flags.parallel = asked.parallel;
  if (asked.function) return {flags, {*asked.function}};
  std::error_code ignored;
  if (const auto folder = text_in(record, "working_folder"); !folder.empty())
    std::filesystem::current_path(folder, ignored);
  return {flags, command};
}

// Puts the range where the command has a value for that name, or else where it has the others.
void declare(const Parameter& varied, bool is_open, TuneFlags& flags, CommandWords& command) {
  const auto name_in = [](std::string_view word) {
    const auto key = split(word, '=').front();
    return replace_all(key.substr(std::min(key.find_first_not_of("-+"), key.size())), "-", "_");
  };
  const std::string range = varied.describe();
  for (auto word = command.begin() + 1; word != command.end(); ++word) {
    if (name_in(*word) != varied.name) continue;
    if (contains(*word, "="))
      return void(*word = std::string(split(*word, '=').front()) + "=" + range);
    if (word->starts_with('-') && word + 1 != command.end()) return void(word[1] = range);
  }
  // An objective asks for its parameters itself.
  if (is_open) return;
  const bool has_keys_alone = std::ranges::any_of(command, [](const std::string& word) {
    const auto at = word.find('=');
    return !word.starts_with('-') && at != std::string::npos &&
           is_range_expression(word.substr(at + 1));
  });
  if (has_keys_alone) return command.push_back(varied.name + "=" + range);
  std::erase_if(flags.params, [&](const auto& text) { return name_in(text) == varied.name; });
  flags.params.push_back(varied.name + "=" + range);
}

Space varied_space(const RepeatFlags& flags) {
  Space space;
  for (const auto& text : flags.varied) {
    const Parameter& parameter = space.emplace_back(parse_declaration(text));
    if (!parameter.value_count())
      throw UsageError("--vary needs a list of values, such as 'seed=int(1,5)' (got {})", text);
  }
  if (flags.times && !space.empty())
    throw UsageError("--vary runs each of its values once, so leave out -n");
  if (const auto times = flags.times ? *flags.times : point_count(space).value_or(SIZE_MAX);
      times > most_runs / flags.top.value_or(3))
    throw UsageError("that would be more than {} runs", most_runs);
  if (flags.times == 1 || (!space.empty() && point_count(space) == 1))
    throw UsageError("it takes 2 runs or more of a configuration to tell the noise");
  return space;
}

// The best that the command can still run, and that differ in more than what is varied.
std::vector<const Trial*> choose_trials(const StudyResults& search, const Space& space,
                                        const Space& varied, std::size_t count) {
  auto candidates = search.pareto_set();
  std::ranges::copy(search.ranking(), std::back_inserter(candidates));
  std::vector<const Trial*> chosen;
  std::set<std::string> seen;
  for (const Trial* trial : candidates) {
    Json values = to_external(trial->settings);
    for (const Parameter& parameter : varied) values.erase(parameter.name);
    if (chosen.size() == count || !seen.insert(dump_json(values)).second) continue;
    const auto misfit = std::ranges::find_if(space, [&](const Parameter& parameter) {
      return std::ranges::count(varied, parameter.name, &Parameter::name) == 0 &&
             !value_in(trial->settings, Json(), parameter);
    });
    if (misfit == space.end()) {
      chosen.push_back(trial);
    } else {
      print_warning(
          fmt::format("trial {} is not repeated, since it has no {} in {}, the range of today",
                      trial->number, misfit->name, misfit->describe()));
    }
  }
  if (chosen.empty())
    throw Error("no trial of study {} fits its command of today", search.study.name);
  return chosen;
}

// One time of all before the next, so that a run which is cut short still compares them.
std::vector<Repeat> plan_repeats(std::span<const Trial* const> trials, const Space& varied,
                                 std::size_t times) {
  std::vector<Repeat> repeats;
  for (std::size_t time = 0; time < times; ++time) {
    for (const Trial* trial : trials) {
      Json values = to_external(trial->settings);
      if (!varied.empty()) values.update(to_external(settings_at(varied, point_at(varied, time))));
      repeats.push_back({trial->number, time, std::move(values)});
    }
  }
  return repeats;
}

// The same command finds its runs again, but never those of other code or other values.
void name_study(const StudyResults& search, const Space& varied, SearchOptions& options) {
  std::vector<std::string> ranges;
  for (const Parameter& parameter : varied)
    ranges.push_back(parameter.name + "=" + parameter.describe());
  StudyDefinition& definition = options.definition;
  const Json identity{search.study.id, ranges, definition.scripts, definition.command};
  options.study_name = fmt::format("{}-repeats-{}", search.study.name.substr(0, 400),
                                   stable_hash(dump_json(identity)).substr(0, 8));
  options.is_name_derived = false;
  definition.more_facts = {{"repeats", search.study.name}, {"varied", join(ranges, " ")}};
  const Json before = search.study.record.value("scripts", Json::object());
  for (const auto& [path, hash] : definition.scripts) {
    if (before.value(path, hash) != hash)
      print_warning(path + " has changed since the search, and the repeats run it as it is now");
  }
}

}  // namespace

int repeat_best(const StudyResults& search, const RepeatFlags& flags) {
  const Space varied = varied_space(flags);
  if (search.best() == nullptr) throw Error("{}", why_no_best(search));
  auto [tune_flags, command] = recall_search(search, *search.best(), flags);
  const bool is_open = !search.study.record.contains("space");
  for (const Parameter& parameter : varied) declare(parameter, is_open, tune_flags, command);
  SearchOptions options = to_search_options(tune_flags, command, nullptr, print_warning);
  const auto trials =
      choose_trials(search, options.definition.space, varied, flags.top.value_or(3));
  options.repeats = plan_repeats(
      trials, varied, varied.empty() ? flags.times.value_or(5) : point_count(varied).value_or(0));
  options.total = endless;
  name_study(search, varied, options);
  std::vector<std::int64_t> numbers;
  for (const Trial* trial : trials) numbers.push_back(trial->number);

  return launch_search(tune_flags, options, [&](const LaunchedSearch& launched) {
    const auto& [pool, view, launcher] = launched;
    const SearchResult result = run_search(options, pool, view, nullptr);
    if (const auto failures = failure_summary(result.results, noun_for(pool.machine().kind()));
        !failures.empty())
      view.note(failures);
    for (const auto& warning : result.warnings) view.warn(warning);
    if (!result.error.empty()) {
      view.fail(result.error);
      return 1;
    }
    const auto found = summarise_repeats(search, result.results, numbers);
    print_result(flags.json ? dump_json(repeats_json(search, result.study.name, found), 2) + "\n"
                            : repeats_text(search, found));
    if (result.stop_signal == 0) return 0;
    view.note("stopped; the same command runs the rest");
    return launcher.stopped_by(result.stop_signal);
  });
}

}  // namespace inspan

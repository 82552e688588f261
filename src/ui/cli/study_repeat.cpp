#include "ui/cli/study_repeat.h"

#include <set>

#include "base/text.h"
#include "tuning/search/distribution.h"
#include "tuning/search/expression.h"
#include "ui/cli/study_recipe.h"
#include "ui/cli/tune_launch.h"
#include "ui/text/console.h"
#include "ui/text/outcome_text.h"
#include "ui/text/repeats_text.h"

namespace inspan {
namespace {

constexpr std::size_t most_runs = 10'000;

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

// The best that differ in more than what is varied. A small budget leaves few complete trials, so
// the best of those that were cut short come next.
std::vector<const Trial*> choose_trials(const StudyResults& search, const Space& varied,
                                        std::size_t count) {
  auto candidates = search.pareto_set();
  std::ranges::copy(search.ranking(), std::back_inserter(candidates));
  History results{Space()};
  for (std::size_t i = 0; i < search.trials.size(); ++i)
    results.add({}, outcome_of(search.trials[i], search.study.objectives, search.traces.at(i)));
  for (const std::size_t place : results.best_first()) {
    const Outcome& outcome = results.outcomes()[place];
    if (outcome.is_cut_short() && outcome.is_feasible())
      candidates.push_back(&search.trials[place]);
  }
  std::vector<const Trial*> chosen;
  std::set<std::string> seen;
  for (const Trial* trial : candidates) {
    Json values = to_external(trial->settings);
    for (const Parameter& parameter : varied) values.erase(parameter.name);
    if (chosen.size() < count && seen.insert(dump_json(values)).second) chosen.push_back(trial);
  }
  if (chosen.size() < count)
    print_note(fmt::format("the study has only {} to repeat",
                           count_of(chosen.size(), "feasible configuration")));
  return chosen;
}

// Otherwise the runs would be of another configuration than the one that is shown.
void require_fit(const Trial& trial, const Space& space, const Space& varied) {
  const auto is_varied = [&](const std::string& name) {
    return std::ranges::count(varied, name, &Parameter::name) > 0;
  };
  for (const Parameter& parameter : space) {
    if (!is_varied(parameter.name) && !value_in(trial.settings, Json(), parameter))
      throw Error(
          "cannot repeat trial {}: its command now has {}={}, and the trial has no such value",
          trial.number, parameter.name, parameter.describe());
  }
  for (const Setting& setting : space.empty() ? Settings() : trial.settings) {
    if (std::ranges::count(space, setting.parameter->name, &Parameter::name) == 0)
      throw Error("cannot repeat trial {}: its command no longer has a place for {}", trial.number,
                  setting.parameter->name);
  }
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
void name_study(const StudyResults& search, const RepeatFlags& flags, const Space& varied,
                SearchOptions& options) {
  std::vector<std::string> ranges;
  for (const Parameter& parameter : varied)
    ranges.push_back(parameter.name + "=" + parameter.describe());
  StudyDefinition& definition = options.definition;
  const Json identity{search.study.id, ranges, definition.scripts, flags.function.value_or("")};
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

// For trials that had the same command. Returns the exit status, and sets `runs` unless it fails.
int run_repeats(const StudyResults& search, std::span<const Trial* const> trials,
                const Space& varied, const RepeatFlags& flags, std::optional<StudyResults>& runs) {
  const Recipe recipe = recall_recipe(search, *trials.front(), varied, flags);
  SearchOptions options = to_search_options(recipe.flags, recipe.command, nullptr, print_warning);
  for (const Trial* trial : trials) require_fit(*trial, options.definition.space, varied);
  options.repeats = plan_repeats(
      trials, varied, varied.empty() ? flags.times.value_or(5) : point_count(varied).value_or(0));
  options.total = endless;
  name_study(search, flags, varied, options);
  return launch_search(recipe.flags, options, [&](const LaunchedSearch& launched) {
    const auto& [pool, view, launcher] = launched;
    SearchResult result = run_search(options, pool, view, nullptr);
    const auto failures = failure_summary(result.results, noun_for(pool.machine().kind()));
    if (!failures.empty()) view.note(failures);
    for (const auto& warning : result.warnings) view.warn(warning);
    if (!result.error.empty()) {
      view.fail(result.error);
      return 1;
    }
    runs = std::move(result.results);
    if (result.stop_signal == 0) return 0;
    view.note("stopped; the same command runs the rest");
    return launcher.stopped_by(result.stop_signal);
  });
}

}  // namespace

int repeat_best(const StudyResults& search, const RepeatFlags& flags) {
  const Space varied = varied_space(flags);
  if (search.best() == nullptr) throw Error("{}", why_no_best(search));
  std::map<std::string, std::vector<const Trial*>> by_command;
  std::vector<std::int64_t> numbers;
  for (const Trial* trial : choose_trials(search, varied, flags.top.value_or(3))) {
    by_command[dump_json(record_for(search.study, *trial))].push_back(trial);
    numbers.push_back(trial->number);
  }
  std::optional<StudyResults> runs;
  int status = 0;
  for (auto group = by_command.begin(); group != by_command.end() && status == 0; ++group)
    status = run_repeats(search, group->second, varied, flags, runs);
  if (!runs) return status;
  const auto found = summarise_repeats(search, *runs, numbers);
  print_result(flags.json ? dump_json(repeats_json(search, runs->study.name, found), 2) + "\n"
                          : repeats_text(search, found));
  return status;
}

}  // namespace inspan

#include "ui/cli/study_recipe.h"

#include <CLI/CLI.hpp>

#include "base/text.h"
#include "tuning/search/distribution.h"
#include "tuning/search/expression.h"
#include "tuning/search/python_function.h"
#include "ui/cli/tune_options.h"

namespace inspan {
namespace {

using CommandWords = std::vector<std::string>;

std::string text_in(const Json& record, const char* key) {
  return record.contains(key) && record[key].is_string() ? record[key].get<std::string>() : "";
}

// Release 0.1.0 has kept only the command and the space. The rest shows in a trial's own command.
CommandWords options_of_old_study(const Json& record, const Trial& trial) {
  CommandWords options;
  const CommandWords line = shell_words(trial.reproduce);
  const auto run = std::ranges::find(line, "run");
  if (run != line.end()) options.assign(run + 1, std::find(run, line.end(), "--"));
  if (const auto regex = text_in(record, "metric_regex"); !regex.empty())
    options.push_back("--metric-regex=" + regex);
  if (text_in(record, "result") == "best") options.emplace_back("--result=best");
  return options;
}

Recipe recall_search(const StudyResults& search, const Json& record, const Trial& trial,
                     const RepeatFlags& asked) {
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
  CommandWords options =
      is_old ? options_of_old_study(record, trial) : shell_words(text_in(record, "options"));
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
  flags.storage =
      search.location.is_server() ? search.location.server : search.location.file.string();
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

// Those that the command does not hold itself: a sweep file or a config may have changed since.
void declare_as_it_was(const Json& space, Recipe& recipe) {
  const Space in_command = CommandTemplate(recipe.command).space();
  for (const auto& [name, distribution] : space.items()) {
    const auto parameter = from_distribution(name, distribution);
    const auto has_it = [&](const std::string& text) {
      return parse_declaration(text).name == name;
    };
    if (parameter && std::ranges::count(in_command, name, &Parameter::name) == 0 &&
        std::ranges::none_of(recipe.flags.params, has_it)) {
      recipe.flags.params.push_back(name + "=" + parameter->describe());
    }
  }
}

}  // namespace

Json record_for(const StoredStudy& study, const Trial& trial) {
  Json record = study.record;
  for (const Json& earlier : study.record.value("earlier_commands", Json::array())) {
    if (!earlier.is_object() || earlier.value("until", Json()) <= trial.number) continue;
    for (const char* key : {"typed", "options", "space"}) record.erase(key);
    record.update(earlier);
    break;
  }
  return record;
}

Recipe recall_recipe(const StudyResults& search, const Trial& trial, const Space& varied,
                     const RepeatFlags& asked) {
  const Json record = record_for(search.study, trial);
  Recipe recipe = recall_search(search, record, trial, asked);
  const bool is_open = !record.contains("space");
  if (!is_open && (record.contains("until") || !record.contains("typed")))
    declare_as_it_was(record["space"], recipe);
  for (const Parameter& parameter : varied)
    declare(parameter, is_open, recipe.flags, recipe.command);
  return recipe;
}

}  // namespace inspan

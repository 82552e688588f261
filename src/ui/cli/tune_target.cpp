#include "ui/cli/tune_target.h"

#include <algorithm>

#include "base/text.h"
#include "tuning/loop/code_watch.h"
#include "tuning/search/expression.h"
#include "tuning/search/python_function.h"

namespace inspan {
namespace {

bool has_args_macro(std::span<const std::string> words) {
  return std::ranges::any_of(words,
                             [](const std::string& word) { return contains(word, "${args"); });
}

// The file that the flags or the command name, with the command line's own additions.
Sweep gather_sweep(const TuneFlags& flags, std::vector<std::string> command,
                   const HostedSearch* hosted, const Notify& note) {
  std::optional<std::string> file = flags.space;
  if (is_sweep_file(command.front())) {
    if (file)
      throw UsageError("--space does not go with a sweep file, which has its own parameters");
    file = command.front();
    command.erase(command.begin());
    if (!command.empty() && command.front() == "--") command.erase(command.begin());
  }
  Sweep sweep = file ? read_sweep(*file, current_environment(), note) : Sweep();
  if (hosted != nullptr && !hosted->sweep.empty())
    sweep = read_sweep(YamlFile("the script's sweep", hosted->sweep), current_environment(), note);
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
  const bool has_place = has_args_macro(sweep.command) || parse_function(sweep.command.front()) ||
                         std::ranges::any_of(sweep.command, [](const auto& word) {
                           return contains(word, "{config:");
                         });
  if (!sweep.parameters.empty() && !has_place) sweep.command.emplace_back("${args}");
  return sweep;
}

// Adds the files' own ranges. Unless the command has another place for them, each declared
// parameter has to be a key of some file.
void declare_in_files(std::span<const ConfigFile> files, Sweep& sweep) {
  const bool has_other_place =
      has_args_macro(sweep.command) || parse_function(sweep.command.front());
  const auto is_declared = [&](const std::string& name) {
    return std::ranges::any_of(sweep.parameters,
                               [&](const auto& each) { return each.parameter.name == name; });
  };
  for (const auto& [parameter, path] : sweep.parameters) {
    const std::string& name = parameter.name;
    if (has_other_place ||
        std::ranges::any_of(files, [&](const auto& file) { return file.has_key(name); }))
      continue;
    const auto keys = files.front().keys();
    const auto deeper =
        std::ranges::find_if(keys, [&](const auto& key) { return key.ends_with("." + name); });
    throw UsageError(
        "{} has no key \"{}\"{}", files.front().file().path().string(), name,
        deeper != keys.end() ? "; did you mean " + *deeper + "?" : suggestion(name, keys));
  }
  for (const ConfigFile& file : files) {
    for (const Declaration& range : file.ranges()) {
      if (!is_declared(range.parameter.name)) sweep.parameters.push_back(range);
    }
  }
}

// To Hydra and OmegaConf, Python's None is text.
std::vector<Declaration> with_null_for_none(std::vector<Declaration> declarations) {
  for (auto& declaration : declarations) {
    for (Choice& choice : declaration.parameter.choices) {
      if (choice.text == "None" && !choice.quoted) choice.text = "null";
    }
  }
  return declarations;
}

std::optional<std::string> why_parameters_may_not_arrive(const Sweep& sweep) {
  const auto& words = sweep.command;
  if (parse_function(words.front())) return std::nullopt;
  if (!sweep.parameters.empty() && !has_args_macro(words)) {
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

// What comes before FILE.py:FUNCTION.
std::vector<std::string> function_call(const std::string& python, bool is_declared) {
  return {python, "-m", "inspan.call", is_declared ? "--config" : "--trial",
          std::string(config_macro)};
}

CommandTemplate make_template(const TuneFlags& flags, const Sweep& sweep, bool is_for_hydra) {
  std::vector<std::string> words = sweep.command;
  const auto function = parse_function(words.front());
  if (function) {
    require_function(*function);
    const bool is_declared = !sweep.parameters.empty() || !CommandTemplate(words).space().empty();
    const auto call = function_call("${interpreter}", is_declared);
    words.insert(words.begin(), call.begin(), call.end());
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
  CommandTemplate command(words,
                          is_for_hydra ? with_null_for_none(sweep.parameters) : sweep.parameters);
  if (command.space().empty() && !function) {
    throw UsageError(
        "the command has no parameter to search\n"
        "put a quoted range in place of a value, as in --lr 'loguniform(1e-5,1e-1)'");
  }
  return command;
}

}  // namespace

TuneTarget read_target(const TuneFlags& flags, std::vector<std::string> words,
                       const HostedSearch* hosted, const Notify& note) {
  Sweep sweep = gather_sweep(flags, std::move(words), hosted, note);
  if (hosted != nullptr) {
    CommandTemplate command(
        function_call(flags.python.value_or("python"), !sweep.parameters.empty()),
        sweep.parameters);
    command.append_as_they_are(sweep.command);
    const bool reads_wandb_config = sweep.is_whole;
    return {std::move(sweep), std::move(command), {}, reads_wandb_config};
  }
  auto files = config_files_in(sweep.command);
  if (!files.empty()) declare_in_files(files, sweep);
  const CodeWatch code(sweep.command, current_environment(), {});
  const bool has_own_search = code.mentions({"tune.run(", "tune.tuner(", "wandb.agent("}) ||
                              (code.mentions({"create_study"}) && code.mentions({".optimize("}));
  if (has_own_search && !parse_function(sweep.command.front())) {
    note(
        "if the script starts its own search, each trial runs the whole of that\n"
        "for Inspan to run that search's trials instead, give no range and no --param");
  }
  const auto has_word = [&](const char* part) {
    return std::ranges::any_of(sweep.command,
                               [&](const auto& word) { return contains(word, part); });
  };
  const bool is_for_hydra = has_word("_hydra}") || (has_word("${args_no_hyphens}") &&
                                                    code.mentions({"hydra", "omegaconf"}));
  CommandTemplate command = make_template(flags, sweep, is_for_hydra);
  const bool reads_wandb_config = sweep.is_whole && code.mentions({"wandb"});
  if (const auto doubt = why_parameters_may_not_arrive(sweep);
      doubt && files.empty() && !reads_wandb_config)
    note(*doubt);
  return {std::move(sweep), std::move(command), std::move(files), reads_wandb_config};
}

}  // namespace inspan

#include "ui/cli/command_line.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "ui/cli/completion.h"
#include "ui/cli/subcommand.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

[[noreturn]] void reject_option(const Subcommand& subcommand, const std::string& name) {
  if (is_one_of(name, subcommand.torchrun_options)) {
    throw UsageError("torchrun's {} is not supported; leave it out", name);
  }
  const CLI::App& parser = *subcommand.parser;
  std::vector<std::string> known;
  for (const CLI::Option* option : parser.get_options()) {
    for (const auto& long_name : option->get_lnames()) known.push_back("--" + long_name);
  }
  throw UsageError("inspan {0} has no option {1}{2}\nsee inspan {0} --help", parser.get_name(),
                   name, suggestion(name, known));
}

// "--a-b" for "--a_b=c", and "-g" for "-g2".
std::string option_name(const std::string& word) {
  return replace_all(word.substr(0, word[1] == '-' ? word.find('=') : 2), "_", "-");
}

// torchrun takes any start of an option's name that fits only one, such as --nnode.
std::string unabbreviated(const Subcommand& subcommand, const std::string& name) {
  if (!name.starts_with("--") || subcommand.parser->get_option_no_throw(name) != nullptr)
    return name;
  auto fitting = split(subcommand.torchrun_options, ' ');
  std::erase_if(fitting, [&](std::string_view known) { return !known.starts_with(name); });
  return fitting.size() == 1 ? std::string(fitting.front()) : name;
}

// Moves our own options to the front, and respells all. A --help after the first word is the
// command's.
void bring_options_forward(const Subcommand& subcommand, std::span<std::string> words) {
  std::size_t ours = 0;
  for (std::size_t at = 0; at < words.size(); ++at) {
    std::string& word = words[at];
    if (word.size() < 2 || word[0] != '-' || (asks_for_help(word) && at > ours)) continue;
    const std::string name = option_name(word);
    word.replace(0, name.size(), name);
    const CLI::Option* option = subcommand.parser->get_option_no_throw(name);
    if (option == nullptr) continue;
    const bool takes_next = option->get_items_expected_max() > 0 && name == word;
    if (takes_next && (at + 1 == words.size() || words[at + 1].starts_with("--")))
      throw UsageError("{} needs a value", name);
    std::rotate(words.begin() + ours++, words.begin() + at, words.begin() + at + 1);
    if (!takes_next) continue;
    ++at;
    std::rotate(words.begin() + ours++, words.begin() + at, words.begin() + at + 1);
  }
}

// Options end at "--" or at the command's first word. Returns how many words they take, and
// respells "--a_b" as "--a-b", since torchrun takes both.
std::size_t find_options_end(const Subcommand& subcommand, std::span<std::string> words) {
  std::size_t at = 0;
  while (at < words.size() && words[at] != "--" && words[at].size() > 1 && words[at][0] == '-') {
    std::string& word = words[at++];
    const std::string typed = option_name(word);
    const std::string name = unabbreviated(subcommand, typed);
    word.replace(0, typed.size(), name);
    const CLI::Option* option = subcommand.parser->get_option_no_throw(name);
    if (option == nullptr) reject_option(subcommand, name);
    if (option->get_items_expected_max() == 0 || (name != word && word != name + "=")) continue;
    const bool has_value = at < words.size() && !words[at].starts_with("--");
    if (option->get_items_expected_min() == 0 && name == word && !has_value) continue;
    // An empty one is most likely an unset shell variable.
    if (name != word || at == words.size() || words[at] == "--" || words[at].empty()) {
      throw UsageError("{} needs a value", name);
    }
    ++at;
  }
  return at;
}

// Whether to go on: not after --help or --version.
bool parse(CLI::App& app, std::span<const std::string> words) {
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
    return true;
  } catch (const CLI::CallForVersion& version) {
    print_result(std::string(version.what()) + "\n");
  } catch (const CLI::Success&) {
    print_result(app.help());
  } catch (const CLI::ParseError& error) {
    throw UsageError("{}", error.what());
  }
  return false;
}

}  // namespace

int run_command_line(std::span<std::string> arguments, int& failure_status) {
  CLI::App app("Inspan puts the GPUs of a shared server to work.", "inspan");
  app.set_version_flag("--version", "inspan " INSPAN_VERSION);
  app.get_formatter()->column_width(34);
  app.get_formatter()->enable_footer_formatting(false);
  const std::vector subcommands{add_status(app), add_top(app),    add_run(app),
                                add_tune(app),   add_train(app),  add_study(app),
                                add_ps(app),     add_logs(app),   add_stop(app),
                                add_why(app),    add_doctor(app), add_completion(app)};
  app.footer("Each has its own --help. Example:\n  inspan run -g 2 train.py --lr 3e-4");
  if (!arguments.empty() && arguments[0] == complete_request) {
    print_result(complete(subcommands, arguments.subspan(1)));
    return 0;
  }
  // "inspan help tune" is "inspan tune --help".
  if (!arguments.empty() && is_one_of(arguments[0], "help version")) {
    arguments[0].insert(0, "--");
    std::ranges::rotate(arguments, arguments.begin() + 1);
  }
  std::vector<std::string> names;
  for (const auto& subcommand : subcommands) names.push_back(subcommand.parser->get_name());

  if (arguments.empty() || arguments[0].starts_with('-')) {
    const std::vector<std::string> own{"--help", "--version"};
    const std::string hint = arguments.empty() ? "" : suggestion(arguments[0], own);
    if (!hint.empty() && std::ranges::count(own, arguments[0]) == 0)
      throw UsageError("inspan has no option {}{}", arguments[0], hint);
    if (!parse(app, arguments)) return 0;
    throw UsageError("name a command first: {}\nsee inspan --help", join(names, ", "));
  }
  const auto name = std::ranges::find(names, arguments[0]);
  if (name == names.end()) {
    throw UsageError("there is no command \"{}\"{}\nsee inspan --help", arguments[0],
                     suggestion(arguments[0], names));
  }
  const Subcommand& subcommand = subcommands[name - names.begin()];
  failure_status = subcommand.failure_status;

  if (subcommand.mixes_options) bring_options_forward(subcommand, arguments.subspan(1));
  std::size_t options_end = 1 + find_options_end(subcommand, arguments.subspan(1));
  // Where no command follows, options may also come after the operands.
  while (!subcommand.takes_command && options_end < arguments.size() &&
         arguments[options_end] != "--") {
    options_end += 1 + find_options_end(subcommand, arguments.subspan(options_end + 1));
  }
  if (const auto rest = arguments.subspan(options_end); subcommand.is_command_file != nullptr &&
                                                        rest.size() > 1 &&
                                                        subcommand.is_command_file(rest[0])) {
    const std::size_t more = find_options_end(subcommand, rest.subspan(1));
    std::ranges::rotate(rest.first(more + 1), rest.begin() + 1);
    options_end += more;
  }
  if (!parse(app, subcommand.takes_command ? arguments.first(options_end) : arguments)) return 0;
  auto command = arguments.subspan(options_end);
  if (!command.empty() && command.front() == "--") command = command.subspan(1);
  if (subcommand.takes_command && command.empty()) {
    throw UsageError("inspan {0} needs {1}\nsee inspan {0} --help", *name,
                     subcommand.mixes_options ? "a recipe" : "a command to run");
  }
  return subcommand.run({command.begin(), command.end()});
}

}  // namespace inspan

#include "ui/cli/command_line.h"

#include <algorithm>

#include "base/option_errors.h"
#include "base/text.h"
#include "ui/cli/completion.h"
#include "ui/cli/subcommand.h"
#include "ui/cli/user_defaults.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

using Words = std::vector<std::string>;

bool is_option(const std::string& word) {
  return word.size() > 1 && word[0] == '-' && word != "--";
}

// "--a" for "--a=c", and "-g" for "-g2".
std::string option_name(const std::string& word) {
  return word.substr(0, word[1] == '-' ? word.find('=') : 2);
}

// "--a-b=c_d" for "--a_b=c_d". torchrun takes both spellings.
std::string with_hyphens(const std::string& word) {
  if (!is_option(word)) return word;
  const std::string name = option_name(word);
  return replace_all(name, "_", "-") + word.substr(name.size());
}

// For an option that the parser lacks as it was typed: its own spelling of it. Like torchrun, it
// takes any start of a name that fits only one of torchrun's options, such as --nnode.
std::string respelled(const Subcommand& subcommand, const std::string& word) {
  const CLI::App& parser = *subcommand.parser;
  const std::string typed = option_name(word);
  std::string name = with_hyphens(typed);
  auto fitting = split(subcommand.torchrun_options, ' ');
  std::erase_if(fitting, [&](std::string_view known) { return !known.starts_with(name); });
  if (name.starts_with("--") && fitting.size() == 1) name = fitting.front();
  if (name != typed && parser.get_option_no_throw(name) != nullptr)
    return name + word.substr(typed.size());

  if (is_one_of(name, subcommand.torchrun_options))
    throw UsageError("torchrun's {} is not supported; leave it out", name);
  Words known;
  for (const CLI::Option* option : parser.get_options()) {
    for (const auto& long_name : option->get_lnames()) known.push_back("--" + long_name);
  }
  throw unknown_option("inspan " + parser.get_name(), name, known);
}

// An empty value is most likely an unset shell variable. CLI11 would take it, or take the next word
// in its place.
void require_values(const Subcommand& subcommand, std::span<const std::string> ours) {
  for (std::size_t at = 0; at < ours.size(); ++at) {
    if (!is_option(ours[at])) continue;
    const std::string name = option_name(ours[at]);
    const CLI::Option* option = subcommand.parser->get_option_no_throw(name);
    if (option == nullptr || option->get_items_expected_min() == 0) continue;
    const std::string next = at + 1 < ours.size() ? ours[at + 1] : "";
    const bool is_a_value =
        !next.empty() && (subcommand.mixes_options ? !next.starts_with("--") : next != "--");
    if (ours[at] == name + "=" || (ours[at] == name && !is_a_value)) throw missing_value(name);
  }
}

// Whether to go on: not after --help or --version.
bool parse(CLI::App& app, std::span<const std::string> words) {
  try {
    app.parse(Words(words.rbegin(), words.rend()));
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

// The words that the subcommand's parser does not take, whether or not it likes the others.
Words left_over(CLI::App& app, const Subcommand& subcommand, const Words& words) {
  try {
    app.parse(Words(words.rbegin(), words.rend()));
  } catch (const std::runtime_error&) {
    // The last parse reports the error, once the words are in order.
    return subcommand.parser->remaining();
  }
  return subcommand.parser->remaining();
}

// Our options end at "--" or at the command's first word. Takes the command out of `words`.
Words split_off_command(CLI::App& app, const Subcommand& subcommand, Words& words) {
  subcommand.parser->prefix_command();
  Words command;
  for (;;) {
    const Words rest = left_over(app, subcommand, words);
    const auto first = words.end() - std::ssize(rest);
    if (!rest.empty() && is_option(*first)) {
      *first = respelled(subcommand, *first);
    } else if (!rest.empty() && command.empty() && subcommand.is_command_file != nullptr &&
               subcommand.is_command_file(*first)) {
      command.push_back(*first);
      words.erase(first);
    } else {
      command.insert(command.end(), first, words.end());
      words.erase(first, words.end());
      return command;
    }
  }
}

// Our options stand anywhere, and the command gets all other words. A --help after its first word
// is the command's too.
Words pick_out_command(CLI::App& app, const Subcommand& subcommand, Words& words) {
  subcommand.parser->allow_extras();
  std::ranges::transform(words, words.begin(), with_hyphens);
  // Our options also count after "--", and CLI11 would hand those words to the parent command.
  std::erase(words, "--");
  Words command = left_over(app, subcommand, words);
  if (command.empty()) return command;
  if (is_option(command.front())) respelled(subcommand, command.front());
  const auto first = std::ranges::find(words, command.front());
  const auto help = std::ranges::remove_if(first, words.end(), asks_for_help);
  if (!help.empty()) command.emplace_back("--help");
  words.erase(help.begin(), help.end());
  return command;
}

// For a subcommand that runs no command, and so may have options after its operands.
void respell_options(CLI::App& app, const Subcommand& subcommand, Words& words) {
  for (;;) {
    const Words rest = left_over(app, subcommand, words);
    const auto separator = std::ranges::find(rest, "--");
    const auto unknown = std::find_if(rest.begin(), separator, is_option);
    if (unknown == separator) return;
    const std::string better = respelled(subcommand, *unknown);
    std::ranges::replace(words, *unknown, better);
  }
}

}  // namespace

std::optional<Words> parse_subcommand(CLI::App& app, const Subcommand& subcommand, Words words) {
  // So that a job's command may be called "ps" or "top".
  subcommand.parser->subcommand_fallthrough(false);
  Words command;
  if (subcommand.mixes_options) {
    command = pick_out_command(app, subcommand, words);
  } else if (subcommand.takes_command) {
    command = split_off_command(app, subcommand, words);
  } else {
    respell_options(app, subcommand, words);
  }
  require_values(subcommand, words);
  if (!parse(app, words)) return std::nullopt;
  if (!command.empty() && command.front() == "--") command.erase(command.begin());
  if (subcommand.takes_command && command.empty()) {
    throw UsageError("inspan {0} needs {1}\nsee inspan {0} --help", subcommand.parser->get_name(),
                     subcommand.mixes_options ? "a recipe" : "a command to run");
  }
  return command;
}

int run_command_line(std::span<std::string> arguments, int& failure_status) {
  CLI::App app("Inspan puts the GPUs of a shared server to work.", "inspan");
  app.set_version_flag("--version", "inspan " INSPAN_VERSION);
  app.get_formatter()->column_width(34);
  app.get_formatter()->enable_footer_formatting(false);
  const std::vector subcommands{add_status(app),    add_top(app),   add_run(app),   add_batch(app),
                                add_tune(app),      add_train(app), add_study(app), add_ps(app),
                                add_logs(app),      add_wait(app),  add_stop(app),  add_rerun(app),
                                add_first(app),     add_usage(app), add_why(app),   add_doctor(app),
                                add_completion(app)};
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

  const auto command = parse_subcommand(app, subcommand, {arguments.begin(), arguments.end()});
  if (!command) return 0;
  apply_user_defaults(*subcommand.parser);
  return subcommand.run(*command);
}

}  // namespace inspan

#include "ui/cli/batch_orders.h"

#include "base/secrets.h"
#include "base/text.h"
#include "jobs/batch/line_command.h"
#include "ui/cli/command_line.h"
#include "ui/cli/subcommand.h"

namespace inspan {
namespace {

struct ParsedRun {
  RunFlags flags;
  Json given;
  std::vector<std::string> command;
};

// `words` start with "run".
ParsedRun parse_run(std::span<const std::string> words) {
  CLI::App app;
  const auto flags = std::make_shared<RunFlags>();
  const Subcommand run = add_run(app, flags);
  const auto command = parse_subcommand(app, run, {words.begin(), words.end()});
  if (!command) throw UsageError("it asks for help, and is no job");
  return {*flags, given_options(*run.parser), *command};
}

bool is_inspan_run(const LineCommand& command) {
  const auto& words = command.words;
  return words.size() > 1 && Path(words[0]).filename() == "inspan" && words[1] == "run";
}

// What a shell line has to lease, for a command in it that starts ranks.
Json needs_of(const LineCommand& launcher) {
  Json needs{{"single", true}};
  const auto run = std::ranges::adjacent_find(launcher.words, [](const auto& a, const auto& b) {
    return is_inspan_run({.words = {a, b}});
  });
  if (run != launcher.words.end()) {
    const Json given = parse_run({run + 1, launcher.words.end()}).given;
    if (given.contains("detach"))
      throw UsageError("its --detach would end the job at once; remove it");
    for (const char* name : {"gpus", "devices", "cpu", "memory", "min-memory"}) {
      if (given.contains(name)) needs[name] = given[name];
    }
  } else if (const auto plan = read_launcher(launcher.words, current_environment());
             plan && plan->ranks) {
    needs["gpus"] = {std::to_string(plan->ranks->value)};
  }
  return needs;
}

}  // namespace

LineOrder BatchOrders::order_for(const BatchLine& line) {
  Json options = options_;
  std::vector<std::string> command = line.commands.front().words;
  if (needs_shell(line)) {
    command = shell_command(line, current_environment());
    if (const LineCommand* launcher = launcher_among(line)) options.update(needs_of(*launcher));
  } else if (is_inspan_run(line.commands.front())) {
    ParsedRun own = parse_run(std::span(command).subspan(1));
    for (const std::string name : {"name", "snapshot"}) {
      if (own.given.contains(name))
        throw UsageError("--{} is for the whole batch; pass it to inspan batch", name);
    }
    options.update(own.given);
    command = std::move(own.command);
  }
  std::vector<std::string> words = option_words(options);
  words.insert(words.begin(), "run");
  words.emplace_back("--");
  const auto [known, is_new] = flags_.try_emplace(words);
  words.insert(words.end(), command.begin(), command.end());
  if (is_new) known->second = parse_run(words).flags;
  return {
      {.flags = known->second, .command = std::move(command), .shown = hide_passwords(line.text)},
      std::move(words)};
}

}  // namespace inspan

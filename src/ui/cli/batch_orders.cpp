#include "ui/cli/batch_orders.h"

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

// A line's own options win over the batch's, but it follows the jobs that either names.
void overrule(Json& options, const Json& own) {
  if (own.contains("cpu")) options.erase("devices");
  for (const auto& [name, values] : own.items()) {
    if (name.starts_with("after") && options.contains(name)) {
      options[name].insert(options[name].end(), values.begin(), values.end());
    } else {
      options[name] = values;
    }
  }
}

// Those options of an `inspan run`, `tune` or `train` that say what to wait for.
Json queue_options_in(std::span<const std::string> words) {
  Json given;
  if (!words.empty() && words.front() == "run") {
    given = parse_run(words).given;
  } else {
    std::optional<std::size_t> count;
    CLI::App app;
    app.allow_extras()->set_help_flag();
    app.add_option("-g,--gpus", count)->transform(is_count());
    app.add_flag("--cpu");
    app.add_flag("--detach");
    app.add_option("--after")->take_all();
    app.add_option("--after-any")->take_all();
    try {
      app.parse(
          std::vector(std::make_reverse_iterator(std::ranges::find(words, "--")), words.rend()));
    } catch (const CLI::ParseError& error) {
      throw UsageError("{}", error.what());
    }
    given = given_options(app);
  }
  if (given.contains("detach"))
    throw UsageError("its --detach would end the job at once; remove it");
  Json kept = Json::object();
  for (const auto& [name, values] : given.items()) {
    if (is_one_of(name, "gpus devices cpu memory min-memory allow-busy max-wait after after-any"))
      kept[name] = values;
  }
  return kept;
}

bool counts_ranks_by_variable(std::span<const std::string> words) {
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string name = replace_all(words[at].substr(0, words[at].find('=')), "_", "-");
    const std::size_t value = contains(words[at], "=") ? at : std::min(at + 1, words.size() - 1);
    if (is_one_of(name, "--nproc-per-node --num-gpus --num-processes -np") &&
        contains(words[value], "$"))
      return true;
  }
  return false;
}

// The line's job leases for all the commands in it that start ranks, which then run inside its
// lease.
void provide_for_launchers(const BatchLine& line, Json& options) {
  std::size_t most = 0;
  for (const LineCommand& command : line.commands) {
    const auto call = find_launcher(command.words);
    if (!call) continue;
    options["single"] = true;
    if (call->kind == LauncherKind::inspan) {
      Json needs = queue_options_in(std::span(command.words).subspan(call->arguments_at));
      if (needs.contains("gpus"))
        most = std::max(most, std::stoul(needs["gpus"].back().get<std::string>()));
      overrule(options, needs);
    } else if (counts_ranks_by_variable(command.words)) {
      if (!options.contains("gpus"))
        throw UsageError(
            "its count of ranks is in a variable; write the number, or pass -g to inspan batch");
    } else if (const auto plan = read_launcher(command.words, current_environment());
               plan && plan->ranks) {
      most = std::max(most, plan->ranks->value);
    }
  }
  if (most > 0) options["gpus"] = {std::to_string(most)};
}

}  // namespace

LineOrder BatchOrders::order_for(const BatchLine& line) {
  Json options = options_;
  std::vector<std::string> command;
  if (needs_shell(line)) {
    command = shell_command(line, current_environment());
    provide_for_launchers(line, options);
  } else if (is_inspan_run(line.commands.front())) {
    ParsedRun own = parse_run(std::span(line.commands.front().words).subspan(1));
    for (const std::string name : {"name", "snapshot"}) {
      if (own.given.contains(name))
        throw UsageError("--{} is for the whole batch; pass it to inspan batch", name);
    }
    overrule(options, own.given);
    command = std::move(own.command);
  } else {
    command = line.commands.front().words;
    // `run` itself reads what any other launcher needs.
    if (const auto call = find_launcher(command); call && call->kind == LauncherKind::inspan)
      provide_for_launchers(line, options);
  }
  std::vector<std::string> words = option_words(options);
  words.insert(words.begin(), "run");
  words.emplace_back("--");
  const auto [known, is_new] = flags_.try_emplace(words);
  words.insert(words.end(), command.begin(), command.end());
  if (is_new) known->second = parse_run(words).flags;
  return {{.flags = known->second, .command = std::move(command), .shown = public_text(line)},
          std::move(words)};
}

}  // namespace inspan

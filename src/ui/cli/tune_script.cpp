#include "ui/cli/tune_script.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>

#include <CLI/CLI.hpp>

#include "base/secrets.h"
#include "base/text.h"
#include "jobs/launch/launcher.h"
#include "jobs/launch/python_hooks.h"
#include "jobs/launch/python_package.h"
#include "jobs/launch/snapshot.h"
#include "machine/os/signals.h"
#include "tuning/loop/code_watch.h"
#include "tuning/search/expression.h"
#include "ui/cli/tune_options.h"
#include "ui/text/console.h"

namespace inspan {
namespace {

// Where the script or "-m" stands. Absent for any other command.
std::optional<std::size_t> script_place(std::span<const std::string> words) {
  if (words.front().ends_with(".py")) return 0;
  if (!Path(words.front()).filename().string().starts_with("python")) return std::nullopt;
  const std::size_t at = skip_python_options(words);
  const bool is_entry =
      at < words.size() && (words[at] == "-m" ? at + 1 < words.size() : words[at].ends_with(".py"));
  return is_entry ? std::optional(at) : std::nullopt;
}

// The range that a word ends in, or nothing.
std::string_view range_in(std::string_view word) {
  for (std::size_t start = 0; start < word.size(); ++start) {
    if ((start == 0 || word[start - 1] == '=') && is_range_expression(word.substr(start)))
      return word.substr(start);
  }
  return {};
}

// Passes on the signals that reach only us.
int follow(pid_t script, const SignalQueue& signals) {
  for (int status = 0;;) {
    if (waitpid(script, &status, WNOHANG) == script)
      return ExitStatus::from_wait(status).shell_code();
    PollSet events;
    events.wake_on(signals.fd());
    events.wait();
    while (const auto signal = signals.next()) {
      if (signal->number != SIGCHLD && !signal->from_terminal) kill(script, signal->number);
    }
  }
}

}  // namespace

bool is_search_script(const TuneFlags& flags, const std::vector<std::string>& command) {
  const auto place = script_place(command);
  if (!place || flags.space || !flags.params.empty()) return false;
  const CodeWatch code(command, current_environment(), {});
  const auto arguments = std::span(command).subspan(*place + 1);
  const bool is_multirun =
      code.mentions({"hydra"}) &&
      (code.mentions({"mode: multirun"}) || std::ranges::any_of(arguments, [](const auto& word) {
         return is_one_of(lowercase(word), "-m --multirun hydra.mode=multirun");
       }));
  for (const std::string& word : arguments) {
    const std::string_view range = range_in(word);
    // Hydra has a choice() too, and an int() that goes around its own forms.
    const bool is_hydras = range.starts_with("choice(") ||
                           (range.starts_with("int(") && contains(range.substr(4), "("));
    if (contains(word, "{config:") || (!range.empty() && !(is_multirun && is_hydras))) return false;
  }
  // Any other script would train to its end, and with no lease.
  return is_multirun ||
         code.mentions({"optuna", "import ray", "from ray", ".agent(", "import agent",
                        "inspan.tune", "import tune", "hydra/sweeper"});
}

int run_search_script(const TuneFlags& flags, const CLI::App& parser,
                      const std::vector<std::string>& command) {
  const std::size_t place = script_place(command).value_or(0);
  const std::vector<std::string> typed(command.begin() + static_cast<std::ptrdiff_t>(place),
                                       command.end());
  std::vector<std::string> words(command.begin(), command.end() - std::ssize(typed));
  if (flags.python || words.empty()) {
    words.resize(std::max<std::size_t>(words.size(), 1));
    words.front() =
        flags.python ? *flags.python : find_python(typed.front(), current_environment()).string();
  }
  // The job is the whole script, however many searches it starts.
  const JobPlan job_plan = flags.job.plan(shell_line_without_passwords(command));
  Json options = given_options(parser);
  for (const char* name : {"name", "after", "after-any", "rerun-of"}) options.erase(name);
  if (flags.job.notify) options["notify-only-trouble"] = true;
  Json plan{{"options", options},
            {"program", std::filesystem::read_symlink("/proc/self/exe")},
            {"typed", typed},
            {"project_folder", std::filesystem::current_path()},
            {"home", std::filesystem::absolute(parse_storage(flags.storage).home() / ".")},
            {"snapshot", ""},
            {"has_ranks",
             CodeWatch(command, current_environment(), {}).mentions({"torchdistributedtrial"})}};
  Launcher launcher(flags.launch.detach, {.result = print_result, .message = print_message});
  std::optional<Snapshot> snapshot;
  if (flags.launch.snapshot && !flags.check) {
    const Location storage = parse_storage(flags.storage);
    plan["snapshot"] = snapshot.emplace().folder();
    plan["storage"] =
        storage.is_server() ? storage.server : std::filesystem::absolute(storage.file).string();
    launcher.say("inspan", snapshot->describe());
    snapshot->enter();
  }
  words.insert(words.end(), {"-m", "inspan._scripts"});
  for (const auto& word : typed) words.push_back(snapshot ? snapshot->translate(word) : word);

  SpawnOptions script{.program = find_program(words.front(), current_environment()),
                      .arguments = words,
                      .environment = current_environment(),
                      .grouping = Grouping::join_group,
                      .group = getpgrp(),
                      .die_with_parent = true};
  script.environment["INSPAN_SCRIPT"] = dump_json(plan);
  // Otherwise asking whether there is a GPU initialises CUDA, which no fork can then use.
  script.environment.try_emplace("PYTORCH_NVML_BASED_CUDA_CHECK", "1");
  const Path state = jobs_folder(script.environment).parent_path();
  offer_python_package(state, script.environment);
  install_python_hooks(state / "scripts", {"workers"}, script.environment);
  const bool is_tied =
      !job_plan.name.empty() || !job_plan.notify.empty() || flags.job.waits_for_others();
  if (flags.launch.detach || is_tied) {
    launcher.register_job({.kind = "tune",
                           .command = shell_line_without_passwords(command),
                           .working_folder = plan["project_folder"]},
                          job_plan);
  }
  Fd log;
  if (const JobRecord* record = launcher.record(); record != nullptr && flags.launch.detach) {
    log = open_file(record->folder / job_output_file, O_WRONLY | O_CREAT | O_APPEND);
    script.streams = {-1, log.get(), log.get()};
    script.environment["PYTHONUNBUFFERED"] = "1";
  }
  return launcher.run_and_record(1, [&] {
    if (const auto status = launcher.pass_gate(LeaseFolder::default_path(script.environment)))
      return *status;
    const SignalQueue signals{SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    launcher.update([](JobRecord& record) { record.state = "running"; });
    launcher.ready();
    const int status = follow(spawn(script), signals);
    return status == 128 + SIGTERM ? launcher.stopped_by(SIGTERM) : status;
  });
}

}  // namespace inspan

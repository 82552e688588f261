#include "jobs/job/command.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "machine/os/process.h"

namespace inspan {
namespace {

std::string base_name(const std::string& word) {
  return Path(word).filename();
}

struct Wrapper {
  std::string_view names;
  bool needs_run = false;        // as its next word
  std::string_view with_values;  // those of its options that take the next word
};

constexpr std::array wrappers{
    Wrapper{.names = "env", .with_values = "-u -C --unset --chdir"},
    Wrapper{.names = "nice ionice nohup time stdbuf taskset numactl timeout",
            .with_values = "-s -o -f"},
    Wrapper{.names = "uv poetry pixi pdm pipenv conda mamba micromamba",
            .needs_run = true,
            .with_values =
                "-n -p -e -w --name --prefix --environment --python --with --with-requirements "
                "--project --directory --package --extra --group --env-file"}};

// Skips what only wraps the real command: "env A=1 torchrun", "uv run --frozen torchrun".
std::span<const std::string> unwrap(std::span<const std::string> words) {
  while (words.size() > 1) {
    const auto* wrapper = std::ranges::find_if(wrappers, [&](const Wrapper& known) {
      return is_one_of(base_name(words[0]), known.names) && (!known.needs_run || words[1] == "run");
    });
    if (wrapper == wrappers.end()) break;
    std::size_t at = wrapper->needs_run ? 2 : 1;
    // Options, variables, and numbers such as a niceness or a duration.
    while (at < words.size() &&
           (words[at].find_first_of("-0123456789") == 0 || contains(words[at], "=")))
      at += is_one_of(words[at], wrapper->with_values) ? 2 : 1;
    words = words.subspan(std::min(at, words.size()));
  }
  return words;
}

struct KnownLauncher {
  LauncherKind kind;
  std::string_view programs;
  std::string_view modules;
};

constexpr std::array launchers{
    KnownLauncher{LauncherKind::inspan, "inspan", ""},
    KnownLauncher{LauncherKind::torchrun, "torchrun",
                  "torch.distributed.run torch.distributed.launch"},
    KnownLauncher{LauncherKind::accelerate, "accelerate accelerate-launch",
                  "accelerate.commands.launch accelerate.commands.accelerate_cli"},
    KnownLauncher{LauncherKind::deepspeed, "deepspeed deepspeed.pt", "deepspeed.launcher.runner"},
    KnownLauncher{LauncherKind::mpirun, "mpirun mpiexec mpiexec.hydra", ""},
    KnownLauncher{LauncherKind::horovodrun, "horovodrun", "horovod.runner.launch"}};

// PYTHON_EXEC is torchrun's way to name another one.
Path python_for(const std::string& script, const Environment& environment) {
  const std::string named = lookup(environment, "PYTHON_EXEC").value_or("");
  if (named.empty()) return find_python(script, environment);
  try {
    return find_program(named, environment);
  } catch (const NotFoundError&) {
    throw NotFoundError("cannot run {}: PYTHON_EXEC names {}, which is not found", script, named);
  }
}

}  // namespace

Path find_python(std::string_view script, const Environment& environment) {
  for (const char* name : {"python", "python3"}) {
    try {
      return find_program(name, environment);
    } catch (const NotFoundError&) {
      continue;
    }
  }
  throw NotFoundError("cannot run {}: neither python nor python3 is on PATH", script);
}

Command resolve_command(std::span<const std::string> words, const Environment& environment,
                        Interpreter interpreter) {
  Command command{.arguments = {words.begin(), words.end()}};
  const std::string& first = words.front();
  if (interpreter == Interpreter::python_module) {
    command.program = python_for(first, environment);
    command.arguments.insert(command.arguments.begin(), {command.program, "-m"});
    return command;
  }
  if (interpreter == Interpreter::none || !first.ends_with(".py")) {
    command.program = find_program(first, environment);
    return command;
  }
  if (std::error_code ignored; !std::filesystem::exists(first, ignored)) {
    if (contains(first, "/")) throw NotFoundError("cannot run {}: no such file", first);
    command.arguments.front() = find_program(first, environment);
  }
  command.program = python_for(first, environment);
  command.arguments.insert(command.arguments.begin(), command.program);
  return command;
}

std::size_t skip_python_options(std::span<const std::string> words) {
  std::size_t at = 1;
  while (at < words.size() && words[at].starts_with('-') && !is_one_of(words[at], "- -c -m"))
    at += is_one_of(words[at], "-W -X") ? 2 : 1;
  return at;
}

std::optional<LauncherCall> find_launcher(std::span<const std::string> words) {
  std::size_t at = words.size() - unwrap(words).size();
  bool is_module = false;
  if (at < words.size() && base_name(words[at]).starts_with("python")) {
    at += skip_python_options(words.subspan(at));
    is_module = at < words.size() && words[at] == "-m";
    if (is_module) ++at;
  }
  if (at >= words.size() || words[at].empty()) return std::nullopt;
  const auto* known = std::ranges::find_if(launchers, [&](const KnownLauncher& launcher) {
    return is_module ? is_one_of(words[at], launcher.modules)
                     : is_one_of(base_name(words[at]), launcher.programs);
  });
  if (known == launchers.end()) return std::nullopt;
  return LauncherCall{.kind = known->kind, .arguments_at = at + 1};
}

bool is_shell(const Path& program) {
  return is_one_of(program.filename().string(), "sh bash zsh fish dash ksh tcsh");
}

bool is_interactive_shell(const Command& command) {
  const auto is_plain_flag = [](const std::string& word) { return word.starts_with('-'); };
  return is_shell(command.program) &&
         std::all_of(command.arguments.begin() + 1, command.arguments.end(), is_plain_flag);
}

}  // namespace inspan

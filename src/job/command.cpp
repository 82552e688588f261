#include "job/command.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "os/process.h"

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
    command.program = find_python(first, environment);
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
  command.program = find_python(first, environment);
  command.arguments.insert(command.arguments.begin(), command.program);
  return command;
}

std::size_t skip_python_options(std::span<const std::string> words) {
  std::size_t at = 1;
  while (at < words.size() && words[at].starts_with('-') && !is_one_of(words[at], "- -c -m"))
    at += is_one_of(words[at], "-W -X") ? 2 : 1;
  return at;
}

bool is_launcher(std::span<const std::string> words) {
  words = unwrap(words);
  if (words.empty()) return false;
  const std::string name = base_name(words[0]);
  if (!name.starts_with("python")) {
    return is_one_of(name, "inspan torchrun mpirun mpiexec horovodrun accelerate deepspeed");
  }
  const std::size_t at = skip_python_options(words);
  return at + 1 < words.size() && words[at] == "-m" &&
         is_one_of(words[at + 1],
                   "torch.distributed.run torch.distributed.launch accelerate.commands.launch");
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

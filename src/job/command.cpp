#include "job/command.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "os/process.h"

namespace inspan {
namespace {

std::string base_name(const std::string& word) {
  return Path(word).filename();
}

// Skips what only wraps the real command: "env A=1 torchrun", "uv run torchrun".
std::span<const std::string> unwrap(std::span<const std::string> words) {
  while (words.size() > 1) {
    const std::string name = base_name(words[0]);
    if (is_one_of(name, "uv poetry pixi pdm pipenv") && words[1] == "run") {
      words = words.subspan(2);
    } else if (is_one_of(name, "env nice nohup time") || contains(words[0], "=")) {
      words = words.subspan(1);
    } else {
      break;
    }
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

bool is_launcher(std::span<const std::string> words) {
  words = unwrap(words);
  if (words.empty()) return false;
  const std::string name = base_name(words[0]);
  if (!name.starts_with("python")) {
    return is_one_of(name, "inspan torchrun mpirun mpiexec horovodrun accelerate deepspeed");
  }
  for (std::size_t i = 1; i + 1 < words.size() && words[i].starts_with('-'); ++i) {
    if (words[i] != "-m") continue;
    return is_one_of(words[i + 1],
                     "torch.distributed.run torch.distributed.launch accelerate.commands.launch");
  }
  return false;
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

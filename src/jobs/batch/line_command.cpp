#include "jobs/batch/line_command.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "jobs/job/command.h"
#include "machine/os/process.h"

namespace inspan {
namespace {

Path batch_shell(const Environment& environment) try {
  return find_program("bash", environment);
} catch (const Error&) {
  return "/bin/sh";
}

bool shell_accepts(const std::string& script, const char* option, const Environment& environment) {
  const Fd input = memory_file(script);
  const Fd output = memory_file("");
  return wait_for(spawn({.program = batch_shell(environment),
                         .arguments = {"bash", option},
                         .environment = environment,
                         .streams = {input.get(), output.get(), output.get()}}))
      .succeeded();
}

// The shell does not run them.
bool is_readable(std::span<const BatchLine* const> lines, const Environment& environment) {
  std::string script;
  for (const BatchLine* line : lines) script += fmt::format("( {}\n)\n", line->text);
  return shell_accepts(script, "-n", environment);
}

// "conda activate" needs a function that only an interactive shell has.
std::string activation_hook(const LineCommand& command) {
  const auto& words = command.words;
  if (words.size() < 2 || words[1] != "activate") return "";
  if (words[0] == "conda") return R"sh(eval "$("${CONDA_EXE:-conda}" shell.bash hook)" && )sh";
  if (!is_one_of(words[0], "mamba micromamba")) return "";
  return fmt::format(R"sh(eval "$("${{MAMBA_EXE:-{}}}" shell hook --shell bash)" && )sh", words[0]);
}

// Later commands may depend on what the first one does.
void check_first_program(const BatchLine& line, std::set<std::string>& known,
                         const Environment& environment) {
  if (line.commands.empty() || line.commands.front().words.empty()) return;
  const LineCommand& command = line.commands.front();
  const std::string& word = command.words.front();
  const auto is_plain = [](char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-'; };
  if (!std::ranges::all_of(word, is_plain) || contains(line.text, "PATH=") ||
      contains(line.text, "()") || line.text.starts_with("((") ||
      !activation_hook(command).empty() || !known.insert(word).second) {
    return;
  }
  if (!shell_accepts("command -v -- " + word, "-s", environment))
    throw Error("cannot run {}: not found on PATH", word);
}

}  // namespace

bool needs_shell(const BatchLine& line) {
  return !line.is_plain ||
         is_one_of(line.commands.front().words.front(),
                   "exit exec eval command builtin time : ! if then else elif fi for "
                   "while until do done case esac select function }");
}

std::vector<std::string> shell_command(const BatchLine& line, const Environment& environment) {
  std::string text = line.text;
  for (const LineCommand& command : line.commands | std::views::reverse) {
    if (command.words.empty()) continue;
    const std::string& first = command.words.front();
    if (const auto call = find_launcher(command.words);
        call && call->kind != LauncherKind::inspan) {
      const std::vector<std::string> nested{std::filesystem::read_symlink("/proc/self/exe"), "run",
                                            "--"};
      text.insert(command.start, shell_line(nested) + " ");
    } else if (first.ends_with(".py")) {
      // By name, since the line may activate another environment.
      text.insert(command.start, find_python(first, environment).filename().string() + " ");
    } else {
      text.insert(command.start, activation_hook(command));
    }
  }
  const auto logs = [](const LineCommand& each) {
    return !each.words.empty() && each.words[0] == "tee";
  };
  // Not for every pipe, since "yes | head" would then fail.
  if (std::ranges::any_of(line.commands, logs)) text.insert(0, "set -o pipefail; ");
  return {batch_shell(environment), "-c", text};
}

void check_shell_lines(std::span<const BatchLine> lines, const std::string& name,
                       const Environment& environment) {
  std::vector<const BatchLine*> all;
  std::set<std::string> known;
  for (const BatchLine& line : lines) {
    if (!needs_shell(line)) continue;
    all.push_back(&line);
    try {
      check_first_program(line, known, environment);
    } catch (const Error& error) {
      throw UsageError("{}:{}: {}", name, line.number, error.what());
    }
  }
  std::span<const BatchLine* const> suspects = all;
  if (all.empty() || is_readable(suspects, environment)) return;
  while (suspects.size() > 1) {
    const auto half = suspects.first(suspects.size() / 2);
    suspects = is_readable(half, environment) ? suspects.subspan(half.size()) : half;
  }
  throw UsageError(
      "{}:{}: the shell cannot read \"{}\" as a whole command\neach job takes one line; end a line "
      "with \\ to go on in the next",
      name, suspects.front()->number, suspects.front()->text);
}

}  // namespace inspan

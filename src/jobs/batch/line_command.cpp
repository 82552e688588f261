#include "jobs/batch/line_command.h"

#include <algorithm>
#include <ranges>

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

// The shell does not run them.
bool is_readable(std::span<const BatchLine* const> lines, const Environment& environment) {
  std::string script;
  for (const BatchLine* line : lines) script += fmt::format("( {}\n)\n", line->text);
  const Fd input = memory_file(script);
  const Fd output = memory_file("");
  return wait_for(spawn({.program = batch_shell(environment),
                         .arguments = {"bash", "-n"},
                         .streams = {input.get(), output.get(), output.get()}}))
      .succeeded();
}

}  // namespace

bool needs_shell(const BatchLine& line) {
  return !line.is_plain ||
         is_one_of(line.commands.front().words.front(),
                   "exit exec eval command builtin time : ! if then else elif fi for "
                   "while until do done case esac select function }");
}

const LineCommand* launcher_among(const BatchLine& line) {
  const auto found = std::ranges::find_if(
      line.commands, [](const LineCommand& each) { return is_launcher(each.words); });
  return found == line.commands.end() ? nullptr : &*found;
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
    } else if (first.ends_with(".py") && !contains(first, "/")) {
      text.insert(command.start, find_python(first, environment).filename().string() + " ");
    }
  }
  return {batch_shell(environment), "-c", text};
}

void check_syntax(std::span<const BatchLine> lines, const std::string& name,
                  const Environment& environment) {
  std::vector<const BatchLine*> all;
  for (const BatchLine& line : lines) {
    if (needs_shell(line)) all.push_back(&line);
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

#include "machine/os/git.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "machine/os/process.h"

namespace inspan {
namespace {

// So that a launch elsewhere does not pay for starting git.
bool is_in_repository() {
  std::error_code ignored;
  for (Path folder = std::filesystem::current_path(ignored);; folder = folder.parent_path()) {
    if (std::filesystem::exists(folder / ".git", ignored)) return true;
    if (!folder.has_relative_path()) return false;
  }
}

std::string written_to(const Fd& file) {
  lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get(), SIZE_MAX).value_or("");
}

}  // namespace

std::string git_output(const std::vector<std::string>& arguments) {
  const Fd nothing = open_file("/dev/null", O_RDONLY);
  const Fd output = memory_file("");
  const Fd errors = memory_file("");
  SpawnOptions git{.arguments = {"git"},
                   .environment = current_environment(),
                   .streams = {nothing.get(), output.get(), errors.get()}};
  git.program = find_program("git", git.environment);
  git.arguments.insert(git.arguments.end(), arguments.begin(), arguments.end());
  if (!wait_for(spawn(git)).succeeded())
    throw Error("git says: {}", printable(split(trim(written_to(errors)), '\n').front()));
  return written_to(output);
}

std::string checked_out_commit() try {
  return is_in_repository() ? std::string(trim(git_output({"rev-parse", "--verify", "HEAD"}))) : "";
} catch (const Error&) {
  return "";
}

}  // namespace inspan

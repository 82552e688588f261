#include "job/stack_hook.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/text.h"
#include "job/python_package.h"
#include "os/proc.h"
#include "python_sources.h"

namespace inspan {
namespace {

struct Hook {
  Fd dump;
  pid_t thread = 0;
};

// A forked child has its parent's file too, hence the id in the name.
Hook find_hook(pid_t pid) {
  const std::string stem = fmt::format("/inspan-stack-{}-", pid);
  for (const auto& [link, target] : open_files(pid)) {
    const auto at = target.find(stem);
    if (at == std::string::npos) continue;
    const std::string rest = target.substr(at + stem.size());
    return {Fd(open(link.c_str(), O_RDWR | O_CLOEXEC)),
            static_cast<pid_t>(parse_integer(split(rest, ' ').front()).value_or(0))};
  }
  return {};
}

// Where all threads are dumped, the main one comes last.
std::vector<Frame> last_stack(std::string_view dump) {
  std::vector<Frame> stack;
  for (const auto line : split(dump, '\n')) {
    if (const auto frame = parse_frame(line)) {
      stack.push_back(*frame);
    } else if (line.ends_with(':')) {
      stack.clear();
    } else if (line.starts_with("Call ") && !stack.empty()) {
      stack.front().call = line;
    }
  }
  return stack;
}

}  // namespace

void install_stack_hook(const Path& folder, Environment& environment) {
  const Path module = folder / "python/sitecustomize.py";
  std::error_code error;
  if (!std::filesystem::exists(module, error)) {
    std::filesystem::create_directory(module.parent_path(), error);
    if (!replace_file(module, stack_hook_source)) return;
  }
  prepend_python_path(module.parent_path(), environment);
}

std::vector<Frame> StackReader::collect_and_ask(pid_t pid) {
  const Hook hook = find_hook(pid);
  if (!hook.dump) return {};
  const std::string dump = read_all(hook.dump.get(), mebibyte).value_or("");
  // A question that is still open means that C code holds the GIL.
  const bool is_open = std::exchange(asked_, true) && !contains(dump, "Main thread:");
  if (ftruncate(hook.dump.get(), 0) == 0) {
    syscall(SYS_tgkill, pid, hook.thread, is_open ? SIGURG : SIGRTMAX - 3);
  }
  return last_stack(dump);
}

}  // namespace inspan

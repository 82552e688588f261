#include "jobs/diagnose/probe/stack_reader.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/text.h"
#include "machine/os/proc.h"

namespace inspan {
namespace {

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

bool StackReader::find_hook(pid_t pid) {
  // Checked each time: after an exec, our signal would end the process.
  std::error_code closed;
  if (answers_ && std::filesystem::read_symlink(link_, closed) == target_) return true;
  *this = {};
  // A forked child has its parent's file too, hence the id in the name.
  const std::string stem = fmt::format("/inspan-stack-{}-", pid);
  for (const auto& [link, target] : open_files(pid)) {
    const auto at = target.find(stem);
    if (at == std::string::npos) continue;
    link_ = link;
    target_ = target;
    answers_ = Fd(open(link.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
    const std::string rest = target.substr(at + stem.size());
    thread_ = static_cast<pid_t>(parse_integer(split(rest, ' ').front()).value_or(0));
    break;
  }
  return static_cast<bool>(answers_);
}

std::vector<Frame> StackReader::collect_and_ask(pid_t pid,
                                                std::optional<Clock::duration> patience) {
  if (!find_hook(pid)) return {};
  const int file = answers_.get();
  std::string dump;
  if (asked_) {
    const off_t asked_at = lseek(file, 0, SEEK_CUR);
    // Another reader may have emptied the file.
    lseek(file, lseek(file, 0, SEEK_END) < asked_at ? 0 : asked_at, SEEK_SET);
    dump = read_all(file, mebibyte).value_or("");
  }
  if (std::cmp_greater(lseek(file, 0, SEEK_END), 256 * kibibyte) && ftruncate(file, 0) == 0) {
    lseek(file, 0, SEEK_SET);
  }
  const bool is_open = std::exchange(asked_, true) && !contains(dump, "Main thread:");
  if (!is_open) asked_at_ = Clock::now();
  if (is_open && patience && Clock::now() >= asked_at_ + *patience) {
    syscall(SYS_tgkill, pid, thread_, SIGURG);
  } else if (!is_open || ++unanswered_ % 16 == 0) {
    // These signals queue up, so an open question is rarely repeated.
    syscall(SYS_tgkill, pid, thread_, SIGRTMAX - 3);
  }
  return last_stack(dump);
}

}  // namespace inspan

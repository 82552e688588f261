#include "machine/os/detach.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "machine/os/process.h"

namespace inspan {
namespace {

// In the child, `pid` is 0 and `line` is the end to write to. In the parent, reading it blocks.
struct Fork {
  pid_t pid = 0;
  Fd line;
};

Fork fork_with_line() {
  Pipe pipe = make_pipe();
  fcntl(pipe.read.get(), F_SETFL, 0);
  const pid_t child = fork();
  if (child < 0) throw_errno("start a process");
  return {child, std::move(child == 0 ? pipe.write : pipe.read)};
}

int wait_for_detachment(const Fork& child) {
  return read_some(child.line.get()) ? 0 : wait_for(child.pid).shell_code();
}

class RelayedError : public Error {
 public:
  RelayedError(std::string_view text, int status) : Error("{}", text), status_(status) {}
  std::optional<int> exit_status() const override {
    return status_ > 1 ? std::optional(status_) : std::nullopt;
  }

 private:
  int status_;
};

}  // namespace

Detachment::Detachment() {
  Fork child = fork_with_line();
  if (child.pid != 0) _exit(wait_for_detachment(child));
  setsid();
  caller_ = std::move(child.line);
}

int Detachment::run(const std::function<int(Detachment)>& work) {
  Fork child = fork_with_line();
  if (child.pid != 0) return wait_for_detachment(child);
  setsid();
  _exit(work(Detachment(std::move(child.line))));
}

std::string in_child_process(const std::function<std::string()>& work) {
  const Fork child = fork_with_line();
  if (child.pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      _exit(write_all(child.line.get(), work()) ? 0 : 1);
    } catch (const std::exception& error) {
      write_all(child.line.get(), error.what());
      const auto* own = dynamic_cast<const Error*>(&error);
      _exit(own != nullptr ? own->exit_status().value_or(1) : 1);
    }
  }
  std::string text = read_all(child.line.get(), SIZE_MAX).value_or("");
  const ExitStatus status = wait_for(child.pid);
  if (status.signal != 0) throw Error("a helper process {}", status.describe());
  if (status.code != 0) throw RelayedError(text, status.code);
  return text;
}

void Detachment::complete() {
  const Fd null = open_file("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null.get(), stream);
  write_all(caller_.get(), "!");
  caller_.close();
}

}  // namespace inspan

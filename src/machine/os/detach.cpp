#include "machine/os/detach.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "machine/os/process.h"

namespace inspan {

Detachment::Detachment() {
  Pipe pipe = make_pipe();
  const pid_t child = fork();
  if (child < 0) throw_errno("start a process");
  if (child == 0) {
    setsid();
    caller_ = std::move(pipe.write);
    return;
  }
  pipe.write.close();
  fcntl(pipe.read.get(), F_SETFL, 0);
  _exit(read_some(pipe.read.get()) ? 0 : wait_for(child).shell_code());
}

void Detachment::complete() {
  const Fd null = open_file("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null.get(), stream);
  write_all(caller_.get(), "!");
  caller_.close();
}

}  // namespace inspan

#include "ui/text/console.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "machine/os/fd.h"

namespace inspan {

std::optional<TerminalSize> terminal_size(int fd) {
  winsize size{};
  const char* kind = std::getenv("TERM");
  if (ioctl(fd, TIOCGWINSZ, &size) != 0 || (kind != nullptr && std::string_view(kind) == "dumb")) {
    return std::nullopt;
  }
  if (size.ws_col == 0 || size.ws_row == 0) return TerminalSize();
  return TerminalSize{.columns = size.ws_col, .rows = size.ws_row};
}

void print_message(std::string_view lines) {
  write_all(STDERR_FILENO, lines);
}

void print_result(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text) && errno != EPIPE) throw_errno("write to standard output");
}

bool pause_for_reader(Clock::duration time) {
  pollfd output{.fd = STDOUT_FILENO};
  const auto wait = std::clamp<Clock::duration>(time, 0s, 24h);
  return poll(&output, 1,
              static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait).count())) <= 0;
}

DriverNotice::DriverNotice()
    : timer_([](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any().wait_for(lock, stop, 3s, [] { return false; });
        if (!stop.stop_requested())
          print_note("waiting for the NVIDIA driver, which is slow to answer or hangs");
      }) {}

}  // namespace inspan

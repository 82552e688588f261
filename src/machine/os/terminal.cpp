#include "machine/os/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <cstdlib>

namespace inspan {

std::optional<Pipe> make_terminal_like(int original) {
  termios settings{};
  if (tcgetattr(original, &settings) != 0) return std::nullopt;
  Pipe pipe{.read = Fd(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK))};
  std::array<char, 64> name{};
  if (!pipe.read || unlockpt(pipe.read.get()) != 0 ||
      ptsname_r(pipe.read.get(), name.data(), name.size()) != 0) {
    return std::nullopt;
  }
  pipe.write = Fd(open(name.data(), O_RDWR | O_NOCTTY | O_CLOEXEC));
  settings.c_oflag &= ~static_cast<tcflag_t>(OPOST);
  if (!pipe.write || tcsetattr(pipe.write.get(), TCSANOW, &settings) != 0) return std::nullopt;
  copy_window_size(original, pipe.read.get());
  return pipe;
}

void copy_window_size(int from, int to) {
  winsize size{};
  if (ioctl(from, TIOCGWINSZ, &size) == 0) ioctl(to, TIOCSWINSZ, &size);
}

}  // namespace inspan

#include "ui/top/full_screen.h"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "machine/os/signals.h"

namespace inspan {
namespace {

// The other screen, without a cursor and without wrapping; and back.
constexpr std::string_view entering = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[H\x1b[2J";
constexpr std::string_view leaving = "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";

termios original_modes;
volatile std::sig_atomic_t is_taken = 0;

// Safe in a signal handler.
void give_back() {
  if (is_taken == 0) return;
  is_taken = 0;
  [[maybe_unused]] const auto written = write(STDOUT_FILENO, leaving.data(), leaving.size());
  tcsetattr(STDIN_FILENO, TCSAFLUSH, &original_modes);
}

extern "C" void give_back_and_die(int number) {
  give_back();
  raise(number);
}

void guard_against(int number) {
  struct sigaction action{};
  sigaction(number, nullptr, &action);
  if (action.sa_handler == SIG_IGN) return;
  action = {};
  action.sa_handler = give_back_and_die;
  action.sa_flags = SA_RESETHAND;
  sigaction(number, &action, nullptr);
}

}  // namespace

FullScreen::FullScreen() {
  // In the background, this stops us until the modes are the shell's gift and not its editor's.
  if (!terminal_size(STDOUT_FILENO) || tcdrain(STDIN_FILENO) != 0 ||
      tcgetattr(STDIN_FILENO, &original_modes) != 0) {
    throw Error("inspan top needs a terminal; inspan status --watch prints to anything");
  }
  // These do not end a process, or not this one.
  constexpr std::array harmless{SIGCHLD, SIGCONT, SIGURG,  SIGWINCH, SIGTSTP,
                                SIGTTIN, SIGTTOU, SIGPIPE, SIGXFSZ};
  for (int number = 1; number <= SIGRTMAX; ++number) {
    if (std::ranges::count(harmless, number) == 0) guard_against(number);
  }
  retake();
}

FullScreen::~FullScreen() {
  give_back();
}

void FullScreen::suspend() {
  give_back();
  suspend_self();
  retake();
}

void FullScreen::retake() {
  termios modes = original_modes;
  modes.c_lflag &= ~(ICANON | ECHO);
  modes.c_iflag &= ~IXON;
  modes.c_cc[VMIN] = 1;
  modes.c_cc[VTIME] = 0;
  tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  // Entering twice would lose the place of the shell's cursor.
  write_all(STDOUT_FILENO, is_taken != 0 ? entering.substr(entering.find('h') + 1) : entering);
  is_taken = 1;
  drawn_.clear();
}

void FullScreen::draw(std::vector<std::string> rows) {
  std::string changes;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i >= drawn_.size() || drawn_[i] != rows[i])
      changes += fmt::format("\x1b[{};1H{}", i + 1, rows[i]);
  }
  write_all(STDOUT_FILENO, changes);
  drawn_ = std::move(rows);
}

std::optional<std::string> FullScreen::read_input() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&input, 1, 0) > 0 ? read_some(STDIN_FILENO) : std::string();
}

Style style_for(const Environment& environment) {
  const std::string terminal = lookup(environment, "TERM").value_or("");
  const bool is_plain =
      terminal.starts_with("vt") || terminal.ends_with("-mono") || terminal.ends_with("-m");
  std::string locale;
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    if (locale.empty()) locale = lowercase(lookup(environment, name).value_or(""));
  }
  return {.colour = !is_plain && lookup(environment, "NO_COLOR").value_or("").empty(),
          .unicode = !terminal.starts_with("vt") &&
                     (contains(locale, "utf-8") || contains(locale, "utf8"))};
}

std::string take_key(std::string_view& typed) {
  std::size_t size = 1;
  if (typed.starts_with("\x1b[") || typed.starts_with("\x1bO")) {
    size = std::min(typed.find_first_not_of("0123456789;", 2), typed.size() - 1) + 1;
  }
  const std::string_view key = typed.substr(0, size);
  typed.remove_prefix(key.size());
  if (key == "\r" || key == "\n") return "enter";
  if (key.size() == 1) return key == "\x1b" ? "escape" : std::string(key);
  const std::map<std::string_view, const char*> names{
      {"A", "up"},   {"B", "down"},  {"5~", "page-up"}, {"6~", "page-down"},
      {"H", "home"}, {"1~", "home"}, {"F", "end"},      {"4~", "end"}};
  const auto name = names.find(key.substr(2));
  return name != names.end() ? name->second : "";
}

}  // namespace inspan

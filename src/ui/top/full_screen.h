#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "machine/os/environment.h"
#include "ui/text/console.h"

namespace inspan {

// Takes over the terminal, and gives it back when it goes or when a signal ends the process. One at
// a time. FTXUI lays out the frames, but its own loop wakes a hundred times a second, and leaves
// the terminal raw after SIGHUP or SIGQUIT.
class FullScreen {
 public:
  // Throws unless standard input and output are a terminal.
  FullScreen();
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen();

  // For Ctrl-Z: returns when the process is continued.
  void suspend();
  // After something else may have drawn on it, or changed its modes.
  void retake();
  // Sends only the rows that have changed.
  void draw(std::vector<std::string> rows);
  // What has been typed. Absent once the terminal has gone.
  static std::optional<std::string> read_input();

 private:
  std::vector<std::string> drawn_;
};

struct Style {
  bool colour = true;
  bool unicode = true;
};

Style style_for(const Environment& environment);

// Takes the first key from typed bytes: a character, "enter", "escape", "up", "down", "page-up",
// "page-down", "home" or "end". Empty for a sequence that means nothing to us.
std::string take_key(std::string_view& typed);

}  // namespace inspan

#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace inspan {

// Merges the output of several sources into one stream in which no line mixes two of them.
// Each call returns what to write now.
class LineMerger {
 public:
  // Passes on whole lines and progress-bar redraws, and holds back an unfinished line.
  std::string feed(int source, std::string_view bytes);
  // Gives up the unfinished line, such as a prompt. Another source then starts a new line.
  std::string flush(int source);
  bool holds_text(int source) const;

 private:
  std::string emit(int source, std::string text);

  std::map<int, std::string> unfinished_;
  std::optional<int> mid_line_;  // the source whose text the last line holds, if it has not ended
  bool mid_redraw_ = false;      // that text is a progress bar, which another bar may overwrite
};

}  // namespace inspan

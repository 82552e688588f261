#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace inspan {

struct OutputLine {
  std::string text;
  std::string tag;  // such as "[rank1]: ", which a launcher or PyTorch put before it
};

// Without colours, empty lines, and the bars of an exception group.
std::vector<OutputLine> plain_lines(std::string_view output);

// An error that a process has printed: a Python or C++ exception, or one of Hydra's messages.
struct PrintedError {
  std::string text;             // "ValueError: bad shape"
  std::string location;         // "train.py:88", the innermost line of the user's own code
  bool is_in_library = false;   // no frame is the user's
  std::size_t lines_after = 0;  // until the next error or the end, leaving out exit messages
};

// In the order in which they end. The tracebacks of several ranks may be mixed. Of exceptions that
// are chained, only the last is listed.
std::vector<PrintedError> find_errors(const std::vector<OutputLine>& lines);

// Where faulthandler says that a process crashed, and the index of its first line. The location is
// empty without a crash.
std::pair<std::string, std::size_t> find_crash(const std::vector<OutputLine>& lines);

// Under a launcher: the last line that a rank printed in its own words, before the launcher began
// to report. It is empty if there is none. `is_victims` picks out errors that only follow from
// another's end; those, and all else under the same tag, do not count.
std::string last_line_of_ranks(const std::vector<OutputLine>& lines,
                               bool (*is_victims)(std::string_view));

}  // namespace inspan

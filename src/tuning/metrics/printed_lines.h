#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace inspan {

// A line, or one drawing of a progress bar, without terminal escapes.
struct PrintedLine {
  std::string text;
  std::int64_t row = 0;       // on an endless screen
  bool is_redraw = false;     // the cursor went back before it
  bool is_overdrawn = false;  // and after it
};

// Cuts output, which may arrive in any pieces, into the lines that a metric can be read from. A
// dict that spans lines comes as one. A line that is indented under a heading such as "Validation:"
// has that before it. Source code that Python quotes in a warning or a traceback is left out.
class PrintedLines {
 public:
  std::vector<PrintedLine> feed(std::string_view bytes);
  // At the end of the output, for a last line that has no end.
  std::vector<PrintedLine> finish();

 private:
  void end_line(char end);
  bool is_quoted_source(std::string_view text);
  void join_dicts(PrintedLine line);
  void put_under_heading(PrintedLine line);
  void close_dict();

  std::string unended_;
  std::int64_t row_ = 0;
  bool went_back_ = false;
  bool after_location_ = false;
  std::optional<PrintedLine> dict_;
  std::ptrdiff_t open_braces_ = 0;
  std::string heading_;
  std::size_t heading_indent_ = 0;
  std::string subheading_;  // such as a class, under that
  std::size_t subheading_indent_ = 0;
  std::vector<PrintedLine> ready_;
};

}  // namespace inspan

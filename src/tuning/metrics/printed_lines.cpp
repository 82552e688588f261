#include "tuning/metrics/printed_lines.h"

#include <algorithm>
#include <utility>

#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "base/units.h"
#include "tuning/study/metric_name.h"

namespace inspan {
namespace {

constexpr std::size_t longest_line = mebibyte;

// How many rows the cursor moves up, as it does between nested bars.
std::int64_t rows_up(std::string_view raw) {
  std::int64_t rows = 0;
  for (auto at = raw.find("\x1b["); at != std::string_view::npos; at = raw.find("\x1b[", at + 1)) {
    const auto rest = raw.substr(at + 2, 4);
    const auto digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    if (rest.substr(digits.size()).starts_with('A')) rows += parse_integer(digits).value_or(1);
  }
  return rows;
}

std::ptrdiff_t braces_opened(std::string_view text) {
  return std::ranges::count(text, '{') - std::ranges::count(text, '}');
}

}  // namespace

std::vector<PrintedLine> PrintedLines::feed(std::string_view bytes) {
  for (;;) {
    // Keras redraws with backspaces.
    const auto end = bytes.find_first_of("\n\r\b");
    unended_ += bytes.substr(0, end);
    if (unended_.size() > 2 * longest_line) unended_.erase(0, unended_.size() - longest_line);
    if (end == std::string_view::npos) return std::exchange(ready_, {});
    end_line(bytes[end]);
    bytes.remove_prefix(end + 1);
  }
}

std::vector<PrintedLine> PrintedLines::finish() {
  end_line('\n');
  close_dict();
  return std::exchange(ready_, {});
}

void PrintedLines::end_line(char end) {
  const std::string raw = std::exchange(unended_, {});
  const std::int64_t up = rows_up(raw);
  PrintedLine line{.text = strip_escapes(raw),
                   .row = raw.starts_with('\x1b') && !raw.ends_with('A') ? row_ - up : row_,
                   .is_redraw = std::exchange(went_back_, end != '\n'),
                   .is_overdrawn = end != '\n'};
  row_ += (end == '\n' ? 1 : 0) - up;
  if (!line.text.empty() && !is_quoted_source(line.text)) join_dicts(std::move(line));
}

bool PrintedLines::is_quoted_source(std::string_view text) {
  const bool is_location =
      (contains(text, ".py:") && contains(text, "Warning: ")) || contains(text, "  File \"");
  return std::exchange(after_location_, is_location) && text.starts_with("  ");
}

void PrintedLines::join_dicts(PrintedLine line) {
  const char first = line.text.front();
  if (dict_ && (is_space(first) || first == '}' || first == '"')) {
    (dict_->text += ' ') += trim(line.text);
    open_braces_ += braces_opened(line.text);
    if (open_braces_ <= 0 || dict_->text.size() > longest_line) close_dict();
    return;
  }
  close_dict();
  const auto text = trim(line.text);
  const bool goes_on = text.ends_with('{') || text.ends_with('[') || text.ends_with(',');
  open_braces_ = goes_on ? braces_opened(text) : 0;
  if (open_braces_ <= 0) return put_under_heading(std::move(line));
  dict_ = std::move(line);
}

void PrintedLines::close_dict() {
  if (auto dict = std::exchange(dict_, std::nullopt)) put_under_heading(std::move(*dict));
}

void PrintedLines::put_under_heading(PrintedLine line) {
  constexpr std::size_t longest_heading = 40;
  const std::size_t indent = line.text.find_first_not_of(" \t");
  const auto text = trim(line.text);
  if (indent <= heading_indent_) heading_.clear();
  if (indent <= subheading_indent_) subheading_.clear();
  if (text.ends_with(':') && text.size() <= longest_heading) {
    const std::string name = normalise_name(without_symbols(text));
    if (const auto word = split(name, '_').front(); is_split(word)) {
      heading_ = word;
      heading_indent_ = indent;
    } else if (!heading_.empty() && !is_one_of(name, "metrics results scores summary")) {
      subheading_ = name + "_";
      subheading_indent_ = indent;
    }
  } else if (!heading_.empty() && text.find_first_of(":=") != std::string_view::npos) {
    line.text = heading_ + ": " + subheading_ + std::string(text);
  }
  ready_.push_back(std::move(line));
}

}  // namespace inspan

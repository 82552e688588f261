#include "labels/csv.h"

#include <algorithm>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"

namespace inspan {
namespace {

// Text that was pasted from a web page has no-break spaces.
std::string tidy_cell(std::string_view cell) {
  constexpr std::string_view no_break = "\xc2\xa0";
  for (cell = trim(cell); cell.starts_with(no_break);) cell = trim(cell.substr(no_break.size()));
  while (cell.ends_with(no_break)) cell = trim(cell.substr(0, cell.size() - no_break.size()));
  return std::string(cell);
}

class CsvScanner {
 public:
  // Lines end in "\n".
  CsvScanner(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  bool is_done() const { return rest_.empty(); }
  bool has_open_quote() const { return has_open_quote_; }

  CsvRow take_row() {
    CsvRow row{.line = line_};
    do {
      row.cells.push_back(take_cell());
    } while (take(separator_));
    if (take('\n')) ++line_;
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    return row;
  }

 private:
  bool take(char wanted) {
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view take_until(std::string_view ends) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(ends));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string take_cell() {
    while (take(' ')) {
    }
    std::string cell;
    // A doubled quote stands for one.
    for (bool is_first = true; take('"'); is_first = false) {
      if (!is_first) cell += '"';
      cell += take_until("\"");
      has_open_quote_ = !take('"');
    }
    line_ += std::ranges::count(cell, '\n');
    return tidy_cell(cell.append(take_until(std::string{separator_, '\n'})));
  }

  std::string_view rest_;
  char separator_;
  std::size_t line_ = 1;
  bool has_open_quote_ = false;
};

char find_separator(std::string_view text) {
  constexpr int rows_sampled = 200;
  const auto rows_split = [&](char separator) {
    CsvScanner scanner(text, separator);
    int count = 0;
    for (int row = 0; row < rows_sampled && !scanner.is_done(); ++row)
      count += scanner.take_row().cells.size() > 1 ? 1 : 0;
    return count;
  };
  // On a tie the commas are the likeliest to be part of the cells.
  return std::ranges::max({'\t', ';', ',', '|'}, {}, rows_split);
}

}  // namespace

std::vector<CsvRow> parse_csv(std::string_view text, const std::string& name) {
  if (text.starts_with("PK\x03\x04") || text.starts_with("\xd0\xcf\x11\xe0"))
    throw UsageError("{} is a workbook or an archive; save the sheet as \"CSV UTF-8\"", name);
  if (!is_utf8(text) || text.find('\0') != std::string_view::npos)
    throw UsageError("{} is not UTF-8 text; in the spreadsheet, save it as \"CSV UTF-8\"", name);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const std::string lines = replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
  std::vector<CsvRow> rows;
  for (CsvScanner scanner(lines, find_separator(lines)); !scanner.is_done();) {
    CsvRow row = scanner.take_row();
    if (scanner.has_open_quote())
      throw UsageError("{}:{}: a quote is never closed", name, row.line);
    if (!row.cells.empty()) rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace inspan

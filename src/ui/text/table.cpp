#include "ui/text/table.h"

#include <algorithm>

#include "base/terminal_text.h"

namespace inspan {

std::vector<std::string> render_table(std::vector<Row> rows, std::size_t width) {
  std::vector<std::size_t> widths;
  for (auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = printable(row[i]);
      // A row's last cell may run on under the columns that it leaves empty.
      if (i + 1 < row.size()) widths[i] = std::max(widths[i], display_width(row[i]));
    }
  }
  std::vector<std::string> lines;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += row[i];
      if (i + 1 < row.size()) line.append(widths[i] - display_width(row[i]) + 2, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    lines.push_back(width > 0 ? shorten(line, width) : line);
  }
  return lines;
}

}  // namespace inspan

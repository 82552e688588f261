#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace inspan {

struct CsvRow {
  std::size_t line = 0;            // on which it starts
  std::vector<std::string> cells;  // without the spaces around them, or empty cells at the end

  std::string cell(std::size_t column) const { return column < cells.size() ? cells[column] : ""; }
};

// The rows that are not empty, of UTF-8 text as spreadsheets save it. Cells are separated by
// commas, semicolons, tabs or bars, whichever splits the most rows. `name` starts each error.
std::vector<CsvRow> parse_csv(std::string_view text, const std::string& name);

}  // namespace inspan

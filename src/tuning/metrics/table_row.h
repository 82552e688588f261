#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuning/metrics/field.h"
#include "tuning/metrics/table_cells.h"

namespace inspan {

// A line of numbers, each under its column's name.
struct TableRow {
  struct Entry {
    std::string column;
    std::string group;  // "box" for all of "Box(P R mAP50)"
    PrintedNumber number;
  };

  std::string label;  // the text that it starts with, if any
  std::vector<Entry> entries;

  // Such as "all", which stands for the table as a whole.
  bool is_summary() const;
  // Past a summary, a row's values answer only to names that include its label.
  std::vector<Field> fields(bool is_past_summary) const;
};

// Absent if `line` does not fit under `header`.
std::optional<TableRow> row_under(const TableLine& header, const TableLine& line);

// For a line without a header: each text that a number follows is that number's name.
std::vector<Field> pairs_in(const TableCells& cells);

}  // namespace inspan

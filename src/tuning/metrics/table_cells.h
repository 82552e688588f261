#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tuning/metrics/printed_number.h"

namespace inspan {

struct TableCell {
  std::string text;  // trimmed
  std::size_t begin = 0;
  std::size_t end = 0;
  std::optional<PrintedNumber> number;

  // Not a number, a time, a dash or a blank.
  bool is_text() const;
};
using TableCells = std::vector<TableCell>;

// A line, cut up as if it were part of a table.
struct TableLine {
  char separator = ' ';    // or '|', '\t' or ','
  bool is_framed = false;  // by borders or a list's brackets
  TableCells cells;
  TableCells wide_cells;  // with spaces as the separator, those that two or more of them part

  bool has_style_of(const TableLine& other) const {
    return separator == other.separator && is_framed == other.is_framed;
  }
};

// Whether it is nothing but a table's horizontal border, or blank.
bool is_rule(std::string_view line);

// Absent for a line that is plainly no part of a table, such as one that names its own values.
std::optional<TableLine> cut_into_cells(std::string_view line);

}  // namespace inspan

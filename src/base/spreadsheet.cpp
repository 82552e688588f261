#include "base/spreadsheet.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/terminal_text.h"
#include "base/text.h"

namespace inspan {
namespace {

// A spreadsheet runs text that starts with one of these, so that gets an apostrophe. Quotes also
// keep a semicolon or a tab from starting a cell where those are the separator.
std::string csv_cell(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_number() || value.is_boolean()) return dump_json(value);
  const std::string text = value.is_string() ? value.get<std::string>() : dump_json(value);
  std::string cell;
  for (const auto line : split(text, '\n')) cell += (cell.empty() ? "" : " ") + printable(line);
  const bool is_formula = contains("=+-@", trim(cell).substr(0, 1)) && !trim(cell).empty();
  return fmt::format("\"{}{}\"", is_formula ? "'" : "", replace_all(cell, "\"", "\"\""));
}

}  // namespace

std::string csv_line(const std::vector<Json>& values) {
  std::vector<std::string> cells(values.size());
  std::ranges::transform(values, cells.begin(), csv_cell);
  return join(cells, ",") + "\n";
}

}  // namespace inspan

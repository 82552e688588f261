#include "tuning/metrics/table_cells.h"

#include <algorithm>

#include "base/text.h"
#include "tuning/metrics/line_scanner.h"
#include "tuning/metrics/progress_bar.h"
#include "tuning/study/metric_name.h"

namespace inspan {
namespace {

TableCell cell_at(std::string_view line, std::string_view piece, std::string_view padding) {
  piece.remove_prefix(std::min(piece.find_first_not_of(padding), piece.size()));
  piece = piece.substr(0, piece.find_last_not_of(padding) + 1);
  const auto begin = static_cast<std::size_t>(piece.data() - line.data());
  const std::string text = replace_all(piece, "…", cut_mark);
  return {.text = text,
          .begin = begin,
          .end = begin + piece.size(),
          .number = read_printed_number(trim(without_symbols(text)))};
}

TableCells cut_at_spaces(std::string_view line, std::string_view gap) {
  TableCells cells;
  for (auto at = line.find_first_not_of(' '); at != std::string_view::npos;) {
    const auto end = std::min(line.find(gap, at), line.size());
    cells.push_back(cell_at(line, line.substr(at, end - at), " "));
    at = line.find_first_not_of(' ', end);
  }
  return cells;
}

std::string with_plain_borders(std::string_view line) {
  std::string plain(line);
  for (const char* border : {"│", "┃", "║", "╎", "┆", "┊"}) plain = replace_all(plain, border, "|");
  return plain;
}

// "2024-01-01 10:00:01,123 - INFO - " and the like.
std::string_view without_log_prefix(std::string_view line) {
  const auto level = line.substr(0, 80).find("INFO");
  if (level == std::string_view::npos || (!is_digit(line.front()) && line.front() != '['))
    return line;
  line.remove_prefix(level + 4);
  for (const std::string_view end : {"]", ":", " -"}) {
    if (line.starts_with(end)) line.remove_prefix(end.size());
  }
  return line;
}

bool names_its_own_value(const TableCell& cell) {
  return cell.is_text() && std::ranges::any_of(scan_line(cell.text), [](const Field& field) {
           return !field.looks_like_prose();
         });
}

}  // namespace

bool TableCell::is_text() const {
  if (number || is_one_of(lowercase(text), "n/a na")) return false;
  const auto letters = std::ranges::count_if(without_symbols(text), [](char c) {
    return is_letter(c) || c == '#' || static_cast<unsigned char>(c) >= 0x80;
  });
  return letters > (!text.empty() && is_digit(text.front()) ? 3 : 0);
}

bool is_rule(std::string_view line) {
  if (std::ranges::any_of(line, [](char c) { return is_letter(c) || is_digit(c); })) return false;
  return without_symbols(line).find_first_not_of("-=+|:_~*# \t") == std::string::npos;
}

std::optional<TableLine> cut_into_cells(std::string_view line) {
  constexpr std::size_t widest = 2000;
  if (line.size() > widest) return std::nullopt;
  const auto description = description_of_bar(without_log_prefix(line));
  if (contains(description, "=") && !contains(description, "|")) return std::nullopt;
  const std::string plain = with_plain_borders(description);
  auto text = trim(plain);
  TableLine cut;
  if (contains(text, "|")) {
    if (contains(text, "%|") && !text.starts_with('|')) return std::nullopt;
    cut.separator = '|';
    cut.is_framed = text.ends_with('|') && text.find('|') + 1 < text.size();
    // A logger may put the time before the frame.
    if (cut.is_framed) text = text.substr(0, text.size() - 1).substr(text.find('|') + 1);
  } else if (contains(text, ": ")) {
    return std::nullopt;
  } else if (contains(text, "\t")) {
    cut.separator = '\t';
  } else if (contains(text, ",") && !contains(text, "  ")) {
    cut.separator = ',';
    cut.is_framed = text.starts_with('[') && text.ends_with(']');
    if (cut.is_framed) text = text.substr(1, text.size() - 2);
  } else {
    if (text.starts_with('[')) return std::nullopt;
    cut.cells = cut_at_spaces(plain, " ");
    cut.wide_cells = cut_at_spaces(plain, "  ");
    return cut;
  }
  for (const auto piece : split(text, cut.separator))
    cut.cells.push_back(cell_at(plain, piece, " \t'\""));
  if (std::ranges::any_of(cut.cells, names_its_own_value)) return std::nullopt;
  return cut;
}

}  // namespace inspan

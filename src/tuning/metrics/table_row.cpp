#include "tuning/metrics/table_row.h"

#include <algorithm>

#include "base/text.h"
#include "tuning/metrics/line_scanner.h"
#include "tuning/study/metric_name.h"

namespace inspan {
namespace {

constexpr std::string_view several_columns = "has several columns";

std::string name_in(const TableCell& cell) {
  return normalise_name(without_symbols(cell.text));
}

Field field_named(const std::string& name, const PrintedNumber& number) {
  return {.words = {name}, .name = name, .separator = '|', .number = number};
}

// "Box(P", "R", "mAP50)" are three columns of one group, but "Acc(top1)" is one name.
std::vector<TableRow::Entry> columns_of(const TableCells& header) {
  std::vector<TableRow::Entry> columns;
  std::string group;
  for (const TableCell& cell : header) {
    const auto open = cell.text.find('(');
    const bool opens = open != std::string::npos && !contains(cell.text, ")");
    if (opens) group = normalise_name(cell.text.substr(0, open));
    columns.push_back(
        {.column = opens ? normalise_name(cell.text.substr(open)) : name_in(cell), .group = group});
    if (contains(cell.text, ")")) group.clear();
  }
  return columns;
}

// With spaces between them, a label's words are one cell, and a remark such as "<- best" is none.
// Absent if there is text between the numbers.
std::optional<TableCells> without_loose_words(TableCells cells) {
  while (cells.size() > 1 && cells[0].is_text() && cells[1].is_text()) {
    cells[0].text += " " + cells[1].text;
    cells[0].end = cells[1].end;
    cells.erase(cells.begin() + 1);
  }
  const auto remark =
      std::find_if(cells.begin() + 1, cells.end(), std::mem_fn(&TableCell::is_text));
  if (std::any_of(remark, cells.end(), [](const TableCell& cell) { return cell.number; }))
    return std::nullopt;
  const bool has_remark = remark != cells.end();
  cells.erase(remark, cells.end());
  if (has_remark && std::ranges::none_of(cells.back().text, is_digit)) cells.pop_back();
  return cells;
}

// For each cell its column, or -1 for an index that has no name.
using Places = std::vector<std::ptrdiff_t>;

std::optional<Places> place_by_count(const TableCells& header, const TableCells& cells,
                                     bool has_spaces) {
  const bool has_index =
      has_spaces && cells.size() == header.size() + 1 && cells[0].end <= header[0].begin;
  if (cells.size() != header.size() && !has_index) return std::nullopt;
  Places places;
  for (std::ptrdiff_t i = 0; i < std::ssize(cells); ++i) places.push_back(has_index ? i - 1 : i);
  return places;
}

// For a row with blanks, which spaces cannot show by their count.
std::optional<Places> place_by_alignment(const TableCells& header, const TableCells& cells) {
  Places places;
  for (const TableCell& cell : cells) {
    const auto is_above = [&](const TableCell& name) {
      return name.begin < cell.end && cell.begin < name.end;
    };
    const auto count = std::ranges::count_if(header, is_above);
    const auto place = count == 1 ? std::ranges::find_if(header, is_above) - header.begin() : -1;
    if (places.empty() ? count > 1 : place <= places.back()) return std::nullopt;
    places.push_back(place);
  }
  return places;
}

TableRow row_from(const TableCells& header, const TableCells& cells, const Places& places) {
  const auto columns = columns_of(header);
  TableRow row;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const TableCell& cell = cells[i];
    const bool is_numbered_label =
        i == 0 && cell.number && places[i] == 0 &&
        is_one_of(columns[0].column, "class category label fold seed run task");
    if (is_numbered_label) {
      row.label = columns[0].column + "_" + name_in(cell);
    } else if (cell.number && places[i] >= 0) {
      row.entries.push_back(columns[places[i]]);
      row.entries.back().number = *cell.number;
    }
    if (!cell.is_text()) continue;
    const std::string name = name_in(cell);
    // "Epoch 3".
    if (const auto own = scan_line(cell.text); !own.empty() && is_position(own[0].name)) {
      row.entries.push_back({.column = own[0].name, .number = own[0].number});
    } else if (row.entries.empty() || is_split(name)) {
      row.label += (row.label.empty() ? "" : "_") + name;
    }
  }
  return row;
}

std::optional<TableRow> row_under_spaces(const TableLine& header, const TableLine& line) {
  for (const TableCells* cut : {&line.wide_cells, &line.cells}) {
    const auto cells = cut->empty() ? std::nullopt : without_loose_words(*cut);
    if (!cells || cells->empty()) continue;
    // Prose often has one number.
    const auto numbers =
        std::ranges::count_if(*cells, [](const TableCell& c) { return c.number.has_value(); });
    if (numbers < (is_split(name_in(cells->front())) ? 1 : 2)) continue;
    for (const TableCells* names : {&header.wide_cells, &header.cells}) {
      if (const auto places = place_by_count(*names, *cells, true))
        return row_from(*names, *cells, *places);
    }
    if (const auto places = place_by_alignment(header.wide_cells, *cells))
      return row_from(header.wide_cells, *cells, *places);
  }
  return std::nullopt;
}

// The row's label as the name of a metric, as in "accuracy | 0.9". Counts and deviations beside the
// value leave no doubt.
std::optional<Field> field_of_label(const TableRow& row) {
  std::vector<const TableRow::Entry*> values;
  for (const auto& entry : row.entries) {
    if (!is_one_of(entry.column, "std sd stdev stddev stderr sem ci")) values.push_back(&entry);
  }
  if (values.empty()) return std::nullopt;
  const auto is_count = [](const TableRow::Entry* entry) { return entry->number.is_integer; };
  if (!std::ranges::all_of(values, is_count)) std::erase_if(values, is_count);
  Field field = field_named(row.label, values.front()->number);
  if (values.size() > 1) field.number.doubt = several_columns;
  return field;
}

}  // namespace

bool TableRow::is_summary() const {
  return is_one_of(label, "all overall total mean average avg");
}

std::vector<Field> TableRow::fields(bool is_past_summary) const {
  std::vector<Field> fields;
  for (const auto& [column, group, number] : entries) {
    if (column.empty() || (!label.empty() && is_one_of(column, "value values dataloader_0")))
      continue;
    if (!label.empty() && is_split(column)) {
      fields.emplace_back(field_named(label, number)).section = column;
      continue;
    }
    Field& field = fields.emplace_back(field_named(column, number));
    if (!group.empty()) field.words.insert(field.words.begin(), group);
    if (std::ranges::count(entries, column, &Entry::column) > 1) field.section = group;
    if (label.empty() || is_position(column)) continue;
    field.words.insert(field.words.begin(), label);
    if (is_summary()) continue;
    const std::string section = field.section.empty() ? label : label + "_" + field.section;
    field.section = is_past_summary ? "" : section;
    if (is_past_summary) field.name = fmt::format("{}_{}", section, column);
  }
  const auto is_by_split = [](const Entry& entry) { return is_split(entry.column); };
  if (label.empty() || is_split(label) || std::ranges::any_of(entries, is_by_split)) return fields;
  if (auto field = field_of_label(*this)) fields.push_back(std::move(*field));
  return fields;
}

std::optional<TableRow> row_under(const TableLine& header, const TableLine& line) {
  if (!line.has_style_of(header)) return std::nullopt;
  if (line.separator == ' ') return row_under_spaces(header, line);
  const auto places = place_by_count(header.cells, line.cells, false);
  return places ? std::optional(row_from(header.cells, line.cells, *places)) : std::nullopt;
}

std::vector<Field> pairs_in(const TableCells& cells) {
  std::vector<Field> fields;
  for (std::size_t i = 0; i + 1 < cells.size(); ++i) {
    const auto& number = cells[i + 1].number;
    if (!cells[i].is_text() || !number) continue;
    Field& field = fields.emplace_back(field_named(name_in(cells[i]), *number));
    if (i + 2 < cells.size() && cells[i + 2].number) field.number.doubt = several_columns;
    if (i > 0 && is_split(name_in(cells[i - 1]))) field.section = name_in(cells[i - 1]);
  }
  return fields;
}

}  // namespace inspan

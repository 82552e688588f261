#include "tuning/metrics/table_reader.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "tuning/metrics/progress_bar.h"
#include "tuning/study/metric_name.h"

namespace inspan {
namespace {

constexpr std::size_t most_unused_headers = 4;
constexpr std::size_t most_headers = 8;

bool has_number(const TableCell& cell) {
  return cell.number.has_value();
}

// The corner may be blank.
bool may_be_header(const TableLine& line) {
  const TableCells& cells = line.wide_cells.size() > 1 ? line.wide_cells : line.cells;
  if (cells.empty() || std::ranges::any_of(cells, has_number)) return false;
  if (cells.size() == 1) return line.is_framed && cells.front().is_text();
  return std::all_of(cells.begin() + 1, cells.end(), std::mem_fn(&TableCell::is_text));
}

// Prose has single spaces and commas too.
bool is_laid_out(const TableLine& line) {
  if (line.separator == ' ') return line.wide_cells.size() > 1;
  return line.separator != ',' || std::ranges::none_of(line.cells, [](const TableCell& cell) {
           return contains(cell.text, " ");
         });
}

bool has_only_whole_numbers(const TableRow& row) {
  return std::ranges::all_of(row.entries,
                             [](const auto& entry) { return entry.number.is_integer; });
}

bool starts_with_a_count(const TableLine& line) {
  const auto& number = line.cells.front().number;
  return number && number->is_integer;
}

}  // namespace

// Without borders, any line of numbers fits under some header.
bool TableReader::Header::may_go_on_with(const TableLine& next, bool is_after_gap) const {
  if (widths.empty() || next.separator != ' ') return true;
  const bool counts = has_counts && is_position(normalise_name(line.cells.front().text));
  return (!counts || starts_with_a_count(next)) &&
         (!is_after_gap || has_labels || widths.contains(next.cells.size()));
}

std::vector<Field> TableReader::read(const PrintedLine& printed) {
  if (is_rule(printed.text)) {
    group_.clear();
    return {};
  }
  auto line = cut_into_cells(printed.text);
  if (line && line->separator == '|' && line->cells.front().text.ends_with('/')) {
    group_ = normalise_name(line->cells.front().text);
    return {};
  }
  // A bar that is drawn and wiped between a header and its first row does not part them.
  const bool is_passing = printed.is_overdrawn && printed.is_redraw;
  if (line && may_be_header(*line)) {
    if (!is_passing || !words_ || is_laid_out(*line))
      note_header(trim(description_of_bar(printed.text)), std::move(*line));
    return {};
  }
  std::vector<Field> fields;
  if (line && std::ranges::any_of(line->cells, has_number))
    fields = read_row(*line, is_after_header_);
  if (!is_passing || !fields.empty()) {
    words_.reset();
    is_after_header_ = false;
    is_after_row_ = !fields.empty();
  }
  for (auto& field : fields) {
    if (field.section.empty()) field.section = group_;
  }
  return fields;
}

void TableReader::note_header(std::string_view text, TableLine line) {
  is_after_header_ = true;
  is_after_row_ = false;
  words_.reset();
  if (const auto known = std::ranges::find(headers_, text, &Header::text);
      known != headers_.end()) {
    known->line = std::move(line);
    known->has_had_a_summary = false;
    return headers_.splice(headers_.begin(), headers_, known);
  }
  Header header{.text = std::string(text), .line = std::move(line)};
  if (!is_laid_out(header.line)) {
    words_ = std::move(header);
    return;
  }
  headers_.push_front(std::move(header));
  std::size_t unused = 0;
  headers_.remove_if(
      [&](const Header& h) { return !h.has_rows && ++unused > most_unused_headers; });
  if (headers_.size() > most_headers) headers_.pop_back();
}

// A message between two rows, such as "Saving best model", may have as many words as the table has
// columns.
bool TableReader::takes_over(const Header& fresh, const TableLine& line) const {
  const auto row = row_under(fresh.line, line);
  if (!row) return false;
  const auto has_underscore = [](const TableCell& cell) { return contains(cell.text, "_"); };
  if (std::ranges::count_if(fresh.line.cells, has_underscore) > 1) return true;
  return std::ranges::none_of(headers_, [&](const Header& old) {
    return old.has_rows && old.has_labels != row->label.empty() && row_under(old.line, line) &&
           old.line.cells.front().text != fresh.line.cells.front().text;
  });
}

std::vector<Field> TableReader::read_row(const TableLine& line, bool is_next_to_header) {
  if (words_ && takes_over(*words_, line)) {
    headers_.push_front(std::move(*words_));
    if (headers_.size() > most_headers) headers_.pop_back();
  }
  for (Header& header : headers_) {
    const auto row = row_under(header.line, line);
    const bool is_adjacent = is_next_to_header && &header == &headers_.front();
    // Such as a confusion matrix, printed between the rows.
    if (!row || (!is_adjacent && !line.is_framed && has_only_whole_numbers(*row))) continue;
    if (!is_adjacent && !header.may_go_on_with(line, !is_after_row_)) continue;
    header.widths.insert(line.cells.size());
    header.has_counts = starts_with_a_count(line);
    header.has_rows = true;
    header.has_labels = !row->label.empty();
    auto fields = row->fields(header.has_had_a_summary);
    header.has_had_a_summary = header.has_had_a_summary || row->is_summary();
    return fields;
  }
  return line.separator == '|' ? pairs_in(line.cells) : std::vector<Field>();
}

}  // namespace inspan

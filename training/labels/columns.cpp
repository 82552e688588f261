#include "labels/columns.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "images/names.h"

namespace inspan {
namespace {

// In lower case and with only their letters. The earlier of two is taken.
constexpr std::string_view label_headers =
    "label labels class classname labelname category target classid labelid";
constexpr std::string_view flag_headers = "isvalid isval";
constexpr std::string_view split_headers = "split set subset partition isvalid isval";

std::string header_word(std::string_view cell) {
  std::string word = lowercase(cell);
  std::erase_if(word, [](char c) { return contains(" _-.#:*", std::string_view(&c, 1)); });
  return word;
}

std::optional<std::size_t> column_named(const CsvRow& header, std::string_view words,
                                        const std::string& name) {
  for (const auto word : split(words, ' ')) {
    const auto found = std::ranges::find(header.cells, word, header_word);
    if (found == header.cells.end()) continue;
    if (std::ranges::count(header.cells, word, header_word) > 1)
      throw UsageError("{}:{}: two columns are named {}; rename one", name, header.line,
                       printable(*found));
    return found - header.cells.begin();
  }
  return std::nullopt;
}

// By the first rows. Row numbers may pass for the names of files, so a whole name counts more.
std::size_t find_image_column(std::span<const CsvRow> rows, const ImageIndex& images,
                              const std::string& name) {
  constexpr std::size_t rows_tried = 200;
  std::vector<int> scores;
  const auto tried = rows.first(std::min(rows.size(), rows_tried));
  std::vector<std::set<std::string>> seen;
  for (const CsvRow& row : tried) {
    scores.resize(std::max(scores.size(), row.cells.size()));
    seen.resize(scores.size());
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      const std::string& cell = row.cells[column];
      if (seen[column].insert(cell).second && !images.find(cell).empty())
        scores[column] += is_named_as_image(cell) ? 4 : 1;
    }
  }
  // As pandas saves it, the first column has row numbers, and no header.
  if (tried.front().cells.front().empty()) scores.front() = std::min(scores.front(), 1);
  const auto best = std::ranges::max_element(scores);
  if (*best == 0) {
    throw UsageError("{}: no column names images that are under {}; line {} has {}", name,
                     images.root().string(), tried.back().line,
                     shorten(printable(join(tried.back().cells, ", ")), 100));
  }
  return best - scores.begin();
}

}  // namespace

LabelColumns find_label_columns(std::span<const CsvRow> rows, const ImageIndex& images,
                                const std::string& name) {
  if (rows.empty()) throw UsageError("{} is empty", name);
  LabelColumns columns{.image = find_image_column(rows, images, name)};
  const auto is_of_image = [&](const CsvRow& row) {
    return columns.image < row.cells.size() && (is_named_as_image(row.cells[columns.image]) ||
                                                !images.find(row.cells[columns.image]).empty());
  };
  const auto above = rows.first(std::ranges::find_if(rows, is_of_image) - rows.begin());
  // Rows between the header and the first image that is found are data too, and will be refused.
  auto header = std::ranges::find_if(above, [&](const CsvRow& row) {
    return row.cells.size() > 1 && column_named(row, label_headers, name);
  });
  if (header == above.end())
    header = std::ranges::find_if(above, [](const CsvRow& row) { return row.cells.size() > 1; });
  const bool has_header = header != above.end();
  columns.first_row = has_header ? header - above.begin() + 1 : above.size();
  const CsvRow& shape = has_header ? *header : rows[columns.first_row];
  columns.width = shape.cells.size();
  std::optional<std::size_t> label;
  if (has_header) {
    label = column_named(shape, label_headers, name);
    columns.split = column_named(shape, split_headers, name);
    columns.split_is_flag =
        columns.split && is_one_of(header_word(shape.cells[*columns.split]), flag_headers);
  }
  std::vector<std::size_t> others;
  for (std::size_t column = 0; column < shape.cells.size(); ++column) {
    if (column != columns.image && column != columns.split && !shape.cells[column].empty())
      others.push_back(column);
  }
  if (others.empty()) {
    throw UsageError(
        "{}:{}: there is only one column; it needs the image and its label, with a comma between "
        "them",
        name, shape.line);
  }
  if ((!label || label == columns.image) && others.size() > 1) {
    throw UsageError(
        "{}:{}: cannot tell which column has the classes, of {}; give it the header \"label\"",
        name, shape.line, shorten(printable(join(shape.cells, ", ")), 200));
  }
  columns.label = label && label != columns.image ? *label : others.front();
  const auto title = [&](std::size_t column) {
    const bool is_named = has_header && column < shape.cells.size() && !shape.cells[column].empty();
    return is_named ? fmt::format("\"{}\"", printable(shape.cells[column]))
                    : std::to_string(column + 1);
  };
  columns.description = fmt::format("{} has the images in column {} and their classes in column {}",
                                    name, title(columns.image), title(columns.label));
  return columns;
}

}  // namespace inspan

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
constexpr std::string_view split_headers =
    "split set subset partition isvalid isval istrain istest";
constexpr std::size_t rows_tried = 200;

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

// How much a header sounds like that of the images, from 0 to 2.
int image_likeness(const std::string& header) {
  const std::string word = header_word(header);
  const auto has = [&](std::string_view part) { return contains(word, part); };
  if (has("unnamed") || has("class") || has("label")) return 0;
  if (std::ranges::any_of(split("file path image img photo picture name", ' '), has)) return 2;
  return word.ends_with("id") ? 1 : 0;
}

// By the first rows. Row numbers and labels may pass for the names of files, so a name with its
// extension counts more, and the headers decide between columns that fit about equally well.
std::size_t find_image_column(std::span<const CsvRow> rows, const ImageIndex& images,
                              const std::string& name) {
  struct Candidate {
    std::size_t column = 0;
    std::vector<std::vector<Path>> found;  // by row
    int score = 0;
    std::string header;
  };
  rows = rows.first(std::min(rows.size(), rows_tried));
  const auto width = [](const CsvRow& row) { return row.cells.size(); };
  std::vector<Candidate> candidates(width(std::ranges::max(rows, {}, width)));
  for (std::size_t column = 0; auto& candidate : candidates) {
    candidate.column = column++;
    std::set<std::string> seen;
    for (const CsvRow& row : rows) {
      const std::string cell = row.cell(candidate.column);
      const bool is_found = !candidate.found.emplace_back(images.find(cell)).empty();
      if (is_found && seen.insert(cell).second) candidate.score += is_named_as_image(cell) ? 4 : 1;
      if (candidate.score == 0) candidate.header = cell;
    }
  }
  const int best = std::ranges::max(candidates, {}, &Candidate::score).score;
  if (best == 0) {
    throw UsageError("{}: no column names images that are under {}; line {} has {}", name,
                     images.root().string(), rows.back().line,
                     shorten(printable(join(rows.back().cells, ", ")), 100));
  }
  std::erase_if(candidates, [&](const Candidate& one) { return 2 * one.score <= best; });
  const auto likeness = [](const Candidate& one) { return image_likeness(one.header); };
  const Candidate chosen = std::ranges::max(candidates, {}, likeness);
  for (const Candidate& other : candidates) {
    if (likeness(other) < likeness(chosen) || other.found == chosen.found) continue;
    throw UsageError(
        "{}: columns {} and {} could both name the images; give the right one the header \"file\", "
        "or remove the other",
        name, chosen.column + 1, other.column + 1);
  }
  return chosen.column;
}

// `above` are the rows before the first image that is found. A row that has a cell in common with
// the rows of data is data too, whose image is missing.
const CsvRow* find_header(std::span<const CsvRow> above, std::span<const CsvRow> data,
                          const std::string& name) {
  const auto is_wide = [](const CsvRow& row) { return row.cells.size() > 1; };
  for (const CsvRow& row : above) {
    if (is_wide(row) && column_named(row, label_headers, name)) return &row;
  }
  const auto first = std::ranges::find_if(above, is_wide);
  if (first == above.end()) return nullptr;
  const auto is_alike = [&](const CsvRow& row) {
    return row.cells != first->cells && row.cells.back() == first->cells.back();
  };
  return std::ranges::any_of(data, is_alike) ? nullptr : &*first;
}

// Whatever its header, since training on rows that were meant for testing would go unnoticed.
bool holds_splits(std::span<const CsvRow> data, std::size_t column) {
  return std::ranges::all_of(data.first(std::min(data.size(), rows_tried)), [&](const CsvRow& row) {
    return use_named(row.cell(column)).has_value();
  });
}

}  // namespace

std::optional<ImageUse> use_named(std::string_view cell) {
  const std::string word = lowercase(cell);
  if (word == "train" || word == "training") return ImageUse::training;
  if (word == "test" || word == "testing") return ImageUse::none;
  if (!word.empty() && is_one_of(word, "val valid validation dev")) return ImageUse::validation;
  return std::nullopt;
}

LabelColumns find_label_columns(std::span<const CsvRow> rows, const ImageIndex& images,
                                const std::string& name) {
  if (rows.empty()) throw UsageError("{} is empty", name);
  LabelColumns columns{.image = find_image_column(rows, images, name)};
  const auto is_of_image = [&](const CsvRow& row) {
    const std::string cell = row.cell(columns.image);
    return is_named_as_image(cell) || !images.find(cell).empty();
  };
  const std::span data(std::ranges::find_if(rows, is_of_image), rows.end());
  const CsvRow* header = find_header(rows.first(rows.size() - data.size()), data, name);
  const auto is_data = [&](const CsvRow& row) {
    return row.cells.size() > 1 || &row == data.data();
  };
  columns.first_row = header != nullptr ? header - rows.data() + 1
                                        : std::ranges::find_if(rows, is_data) - rows.begin();
  const CsvRow& shape = header != nullptr ? *header : data.front();
  columns.width = shape.cells.size();
  std::vector<std::size_t> others;
  for (std::size_t column = 0; column < columns.width; ++column) {
    if (column != columns.image && !shape.cells[column].empty()) others.push_back(column);
  }
  // The images' own column stands for none.
  const std::size_t label = header != nullptr
                                ? column_named(shape, label_headers, name).value_or(columns.image)
                                : columns.image;
  const bool is_label_named = label != columns.image;
  if (header != nullptr) columns.split = column_named(shape, split_headers, name);
  for (const std::size_t column : others) {
    if (!columns.split && column != label && others.size() > 1 && holds_splits(data, column))
      columns.split = column;
  }
  if (columns.split) {
    std::erase(others, *columns.split);
    const std::string word = header_word(shape.cells[*columns.split]);
    if (word.starts_with("is")) columns.flagged = use_named(word.substr(2));
  }
  if (others.empty())
    throw UsageError(
        "{}:{}: there is only one column; it needs the image and its label, with a comma between "
        "them",
        name, shape.line);
  if (!is_label_named && others.size() > 1) {
    throw UsageError(
        "{}:{}: cannot tell which column has the classes, of {}; give it the header \"label\"",
        name, shape.line, shorten(printable(join(shape.cells, ", ")), 200));
  }
  columns.label = is_label_named ? label : others.front();
  const auto title = [&](std::size_t column) {
    const std::string text = header != nullptr ? shape.cell(column) : "";
    return text.empty() ? std::to_string(column + 1) : fmt::format("\"{}\"", printable(text));
  };
  columns.description = fmt::format("{} has the images in column {} and their classes in column {}",
                                    name, title(columns.image), title(columns.label));
  if (columns.split) columns.description += ", and is split by column " + title(*columns.split);
  return columns;
}

}  // namespace inspan

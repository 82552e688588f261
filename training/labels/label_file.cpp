#include "labels/label_file.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/numbers.h"
#include "base/terminal_text.h"
#include "base/text.h"
#include "base/units.h"
#include "core/files.h"
#include "images/names.h"
#include "labels/columns.h"

namespace inspan {
namespace {

constexpr Bytes largest_label_file = gibibyte;

struct Labelling {
  std::string label;
  ImageUse use = ImageUse::training;
  std::size_t line = 0;
};

std::string in_quotes(std::string_view text) {
  return fmt::format("\"{}\"", shorten(printable(text), 80));
}

// Without case, full-width forms or a full stop. A single letter's case is likely to be the class.
std::string without_style(const std::string& label) {
  if (display_width(label) <= 1) return label;
  std::string folded = fold_case(label);
  if (folded.ends_with('.')) folded.pop_back();
  return folded;
}

class LabelReader {
 public:
  LabelReader(const ImageIndex& images, LabelColumns columns, std::string name)
      : images_(images), columns_(std::move(columns)), name_(std::move(name)) {}

  void take(const CsvRow& row) {
    const ImageUse use = use_of(row);
    if (use == ImageUse::none) {
      ++unused;
      return;
    }
    const std::string image = row.cell(columns_.image);
    if (image.empty()) throw fault(row, "it names no image; remove the row");
    const auto found = images_.find(image);
    if (found.empty())
      throw fault(row, fmt::format("there is no image {} under {}", in_quotes(image),
                                   images_.root().string()));
    if (found.size() > 1) {
      throw fault(row, fmt::format("{} could be {} or {}; give its whole path", in_quotes(image),
                                   in_quotes(found[0].string()), in_quotes(found[1].string())));
    }
    const Labelling labelling{label_of(row), use, row.line};
    const Labelling& first = labellings.try_emplace(found.front(), labelling).first->second;
    if (first.label != labelling.label) {
      throw fault(row, fmt::format("{} is {} here, and {} on line {}; an image can have one class",
                                   in_quotes(image), in_quotes(labelling.label),
                                   in_quotes(first.label), first.line));
    }
    if (first.use != use)
      throw fault(row,
                  fmt::format("{} is in another split on line {}", in_quotes(image), first.line));
  }

  std::map<std::string, Labelling> labellings;  // by path
  std::size_t unused = 0;

 private:
  UsageError fault(const CsvRow& row, const std::string& text) const {
    return UsageError("{}:{}: {}", name_, row.line, text);
  }

  ImageUse use_of(const CsvRow& row) const {
    if (!columns_.split) return ImageUse::training;
    const std::string word = lowercase(row.cell(*columns_.split));
    const auto flagged = columns_.flagged;
    if (const auto use = use_named(word)) return *use;
    if (flagged && (word == "true" || word == "1" || word == "yes")) return *flagged;
    if (flagged && (word == "false" || word == "0" || word == "no"))
      return flagged == ImageUse::training ? ImageUse::validation : ImageUse::training;
    throw fault(row, fmt::format("the split is {}, and must be {}", in_quotes(word),
                                 flagged ? "true or false" : "train, val or test"));
  }

  std::string label_of(const CsvRow& row) {
    std::string label = class_name(row.cell(columns_.label));
    if (label.empty() || is_one_of(label, "NA N/A #N/A NaN nan NULL #REF! #VALUE! #NAME?"))
      throw fault(row, fmt::format("the label is {}; fill it in, or remove the row",
                                   label.empty() ? "empty" : label));
    if (row.cells.size() > columns_.width && !row.cells[columns_.width].empty())
      throw fault(row,
                  "it has more cells than the first row; put a cell that has a comma in quotes");
    // A column of whole numbers that has had a gap in it is saved as 1.0.
    if (label.ends_with(".0") && parse_integer(label.substr(0, label.size() - 2)))
      label.resize(label.size() - 2);
    const auto& [spelling, line] =
        spellings_.try_emplace(without_style(label), label, row.line).first->second;
    if (spelling != label) {
      throw fault(row,
                  fmt::format("{} is nearly the same as {} on line {}; spell them alike, or apart",
                              in_quotes(label), in_quotes(spelling), line));
    }
    return label;
  }

  const ImageIndex& images_;
  LabelColumns columns_;
  std::string name_;
  std::map<std::string, std::pair<std::string, std::size_t>> spellings_;
};

// Numbers go by their value, so that the class 10 gets the logit 10.
std::vector<std::string> classes_in(const std::map<std::string, Labelling>& labellings) {
  std::set<std::string> names;
  for (const auto& [path, labelling] : labellings) {
    if (labelling.use == ImageUse::training) names.insert(labelling.label);
  }
  std::vector<std::string> classes(names.begin(), names.end());
  if (std::ranges::all_of(classes,
                          [](const auto& name) { return parse_integer(name).has_value(); }))
    std::ranges::stable_sort(classes, {}, parse_integer);
  return classes;
}

std::vector<CsvRow> read_rows(const Path& file) {
  std::error_code error;
  if (const auto size = std::filesystem::file_size(file, error);
      !error && size > largest_label_file)
    throw UsageError("{} is larger than {}", file.string(), format_bytes(largest_label_file));
  const auto text = read_whole_file(file);
  if (!text) throw UsageError("the label file {} does not exist", file.string());
  return parse_csv(*text, file);
}

}  // namespace

LabelledImages read_label_file(const Path& file, const Path& root) {
  const std::string name = file;
  const auto rows = read_rows(file);
  const ImageIndex images(root);
  const LabelColumns columns = find_label_columns(rows, images, name);
  LabelReader reader(images, columns, name);
  for (const CsvRow& row : std::span(rows).subspan(columns.first_row)) {
    // Files that were joined repeat their header.
    if (columns.first_row == 0 || row.cells != rows[columns.first_row - 1].cells) reader.take(row);
  }

  const auto classes = classes_in(reader.labellings);
  if (classes.size() < 2)
    throw UsageError("{} has {} to train on, and needs two or more", name,
                     classes.empty() ? "no class" : "only the class " + in_quotes(classes[0]));
  std::map<std::string, std::int64_t> numbers;
  for (const auto& label : classes) numbers.emplace(label, numbers.size());
  std::vector<std::pair<Path, std::int64_t>> training;
  std::vector<std::pair<Path, std::int64_t>> validation;
  for (const auto& [path, labelling] : reader.labellings) {
    if (!numbers.contains(labelling.label))
      throw UsageError("{}:{}: the class {} has no image to train on", name, labelling.line,
                       in_quotes(labelling.label));
    (labelling.use == ImageUse::training ? training : validation)
        .emplace_back(path, numbers[labelling.label]);
  }
  LabelledImages result{.training = ImageFolder::from_samples(training, classes, root),
                        .notes = {columns.description}};
  if (!validation.empty()) result.validation = ImageFolder::from_samples(validation, classes, root);
  if (4 * classes.size() > training.size() && classes.size() >= 10)
    result.notes.emplace_back(
        "most classes have very few images; an image has one class, so a list of tags is not split "
        "up");
  if (reader.unused > 0)
    result.notes.push_back(
        fmt::format("the test split, with {}, is not used", count_of(reader.unused, "row")));
  return result;
}

}  // namespace inspan

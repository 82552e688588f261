#pragma once

#include <optional>
#include <span>

#include "labels/csv.h"
#include "labels/image_index.h"

namespace inspan {

enum class ImageUse : std::uint8_t { training, validation, none };

// For a word such as "train", "val" or "test".
std::optional<ImageUse> use_named(std::string_view cell);

// Where a label file has what.
struct LabelColumns {
  std::size_t first_row = 0;  // after the header, and any title above it
  std::size_t width = 0;      // the cells in the header, or else in the first row
  std::size_t image = 0;
  std::size_t label = 0;
  std::optional<std::size_t> split;
  std::optional<ImageUse> flagged;  // what true means, if that column has true and false
  std::string description;          // for people
};

// The images' column is known by its content, and the others by their headers. `name` starts each
// error.
LabelColumns find_label_columns(std::span<const CsvRow> rows, const ImageIndex& images,
                                const std::string& name);

}  // namespace inspan

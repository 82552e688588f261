#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "inspan/image_folder.h"

namespace inspan {

struct LabelledImages {
  ImageFolder training;
  std::optional<ImageFolder> validation;  // where the file has a column for that
  std::vector<std::string> notes;         // on which columns and rows are used
};

// Reads a CSV file that gives the class of images under `root`. The result does not depend on the
// order of its rows.
LabelledImages read_label_file(const Path& file, const Path& root);

}  // namespace inspan

#pragma once

#include "inspan/image_folder.h"
#include "recipes/images/image_settings.h"

namespace inspan {

struct ImageSets {
  ImageFolder training;
  ImageFolder validation;
  std::optional<double> split_fraction;  // absent with a val/
  std::filesystem::path root;            // of the training set's classes, or the label file
  std::vector<std::string> notes;        // on what is left unused
};

// Reads DIR's layout, or the label file. `out` may not lie where it would be taken for a class.
ImageSets find_image_sets(const ImageSettings& settings, const std::filesystem::path& out,
                          bool has_all_formats);

}  // namespace inspan

#pragma once

#include "inspan/image_folder.h"
#include "recipes/image_settings.h"

namespace inspan {

struct ImageSets {
  ImageFolder training;
  ImageFolder validation;
  bool is_split = false;  // by us
};

// Reads DIR's layout. `out` may not lie where it would be taken for a class.
ImageSets find_image_sets(const ImageSettings& settings, const std::filesystem::path& out);

}  // namespace inspan

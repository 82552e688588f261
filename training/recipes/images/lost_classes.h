#pragma once

#include "inspan/image_folder.h"

namespace inspan {

// Throws if a class has files in `images`, and none of them can be decoded. It reads each class
// only up to its first usable file. `part` is such as "training".
void check_no_class_is_lost(const ImageFolder& images, std::int64_t max_pixels,
                            std::string_view part);

// Throws if a folder under `root` is no class only because its images are in formats that are not
// read.
void check_no_folder_is_lost(const ImageFolder& images, const std::filesystem::path& root);

}  // namespace inspan

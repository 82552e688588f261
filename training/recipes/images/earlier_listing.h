#pragma once

#include "inspan/image_folder.h"

namespace inspan {

// The images that release 0.1.0 listed under `root`, which read no BMP or TIFF files. A run that it
// started has to resume with the same ones. With `classes`, the labels are indices into that list.
ImageFolder as_first_release_listed(const std::filesystem::path& root,
                                    std::vector<std::string> classes = {});

}  // namespace inspan

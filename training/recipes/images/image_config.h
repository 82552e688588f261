#pragma once

#include <string>
#include <vector>

#include "inspan/image_dataset.h"
#include "recipes/common/run_folder.h"

namespace inspan {

// What it takes to use a saved model. It is kept as timm's config.json.
struct ImageConfig {
  std::string architecture;
  std::vector<std::string> classes;
  ImageOptions input;  // of which the size, the crop and the normalisation are kept

  void save(const RunFolder& folder) const;
  static ImageConfig load(const RunFolder& folder);
};

}  // namespace inspan

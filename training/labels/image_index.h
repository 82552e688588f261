#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/file.h"

namespace inspan {

// Finds the image that a cell of a label file names, among those under one folder.
class ImageIndex {
 public:
  explicit ImageIndex(Path root);

  const Path& root() const { return root_; }
  // The images that `name` can mean, from the root. It is a path, with slashes or backslashes, that
  // may lack its extension and its first folders.
  std::vector<Path> find(const std::string& name) const;

 private:
  Path root_;
  Path whole_root_;
  // By the file's name, with and without its extension, in composed Unicode.
  std::map<std::string, std::vector<std::string>> paths_;
};

}  // namespace inspan

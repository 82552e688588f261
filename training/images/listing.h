#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/files.h"
#include "inspan/image_folder.h"

namespace inspan {

// The images directly in one folder. A string for each of a million would take three times the
// room.
struct FolderImages {
  Path path;  // from the root
  std::int64_t label = -1;
  std::string names;  // each ending in a null
};

struct ImageListing {
  struct Entry {
    std::uint32_t folder = 0;
    std::uint32_t name = 0;  // where it starts in its folder's names
  };

  Path root;
  std::vector<std::string> classes;
  std::shared_ptr<const std::vector<FolderImages>> folders;
  std::vector<Entry> entries;
  SkippedFiles skipped;
};

// The folders under `root` that hold images, each before those within it. It follows links, and
// passes over what operating systems and editors leave behind.
std::vector<FolderImages> find_folders(const Path& root, bool with_root, SkippedFiles& skipped);

}  // namespace inspan

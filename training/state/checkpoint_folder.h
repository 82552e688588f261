#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "core/files.h"

namespace inspan {

// A run's checkpoints on disk, for one process at a time. docs/formats.md has the layout.
class CheckpointFolder {
 public:
  using Files = std::map<std::string, std::string>;  // the bytes, by name

  struct Found {
    Path path;
    Files files;
  };

  explicit CheckpointFolder(Path folder);

  bool is_empty() const { return numbers().empty(); }
  // The newest that is whole. Damaged ones after it are set aside, and never deleted.
  std::optional<Found> read_newest(const Notify& warn) const;
  // Old ones go only once the new one is on the disk.
  Path write(const Files& files, std::size_t keep) const;

 private:
  std::vector<std::int64_t> numbers() const;  // the newest first
  Path path_of(std::int64_t number) const;

  Path folder_;
  Fd lock_;
};

// Whole or damaged. It takes no lock.
bool has_checkpoint(const Path& folder);

}  // namespace inspan

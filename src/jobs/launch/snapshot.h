#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/units.h"
#include "machine/os/fd.h"

namespace inspan {

inline constexpr Bytes largest_snapshot = 200 * mebibyte;
inline constexpr std::size_t most_snapshot_files = 20000;

// A copy of the git repository around the working folder: the files that git tracks or does not
// ignore. What it ignores, such as data, is there as links to the originals.
class Snapshot {
 public:
  // Makes one in inspan-runs/snapshots. Throws a UsageError outside a repository, or past a limit.
  Snapshot();

  // The working folder's counterpart in the copy.
  const Path& folder() const { return folder_; }
  std::string describe() const;

  // A word of a command, such that a path in it means from the copy what it meant before, and the
  // copy of a copied file.
  std::string translate(std::string word) const;
  // A warning, if a shell script of the command names the original code by its full path.
  std::optional<std::string> way_out(std::span<const std::string> command) const;
  // Makes the copy this process's working folder, and the place that its jobs import from.
  void enter() const;

 private:
  Path counterpart(const Path& original) const;

  Path origin_;  // the repository's top
  Path copy_;
  Path folder_;
  std::size_t files_ = 0;
  Bytes size_ = 0;
};

}  // namespace inspan

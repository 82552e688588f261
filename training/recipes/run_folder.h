#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "state/files.h"

namespace inspan {

// What shapes a run's result.
struct RunIdentity {
  Json options;  // by their flags
  // Of the training data, wherever it lies.
  std::int64_t files = 0;
  std::string names_hash;
  std::vector<std::int64_t> sampled_sizes;  // in bytes, of a few files

  Json to_json() const;
};

// The folder that a recipe's run writes to.
class RunFolder {
 public:
  // Without `out`, that of the trial that this is.
  explicit RunFolder(const std::string& out);

  const Path& path() const { return path_; }
  Path checkpoints() const { return path_ / "checkpoints"; }

  // Throws with each difference if a checkpoint is from another run, and if the folder holds
  // results that no run here made.
  void check(const RunIdentity& run) const;
  // Once this run holds the checkpoints' lock.
  void claim(const RunIdentity& run) const;

  void write(const std::string& name, const Json& content) const;

 private:
  Path path_;
};

}  // namespace inspan

#pragma once

#include <string>

#include "base/json.h"
#include "state/files.h"

namespace inspan {

// The folder that a recipe's run writes to.
class RunFolder {
 public:
  // Without `out`, that of the trial that this is.
  explicit RunFolder(const std::string& out);

  const Path& path() const { return path_; }
  Path checkpoints() const { return path_ / "checkpoints"; }

  // `settings` is what shapes the result, by the names that the user knows. It throws with each
  // difference if a checkpoint has others, and if the folder holds a model that no run here made.
  void check(const Json& settings) const;
  // Once this run holds the checkpoints' lock.
  void claim(const Json& settings) const;

  void write(const std::string& name, const Json& content) const;

 private:
  Path path_;
};

}  // namespace inspan

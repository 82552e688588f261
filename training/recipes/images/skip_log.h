#pragma once

#include "base/json.h"
#include "inspan/image_folder.h"
#include "inspan/world.h"

namespace inspan {

// The files that any rank has skipped, as rank 0 knows them.
class SkipLog {
 public:
  explicit SkipLog(World world) : world_(std::move(world)) {}

  // A collective. Rank 0 names those that are new to it, unless there have been very many.
  void gather(const SkippedFiles& own);
  void restore(const Json& files);

  std::size_t count() const { return files_.size(); }
  // [{"path", "reason"}]
  Json to_json() const;

 private:
  World world_;
  SkippedFiles files_;
};

}  // namespace inspan

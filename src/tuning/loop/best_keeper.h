#pragma once

#include <set>

#include "tuning/loop/search_options.h"
#include "tuning/loop/trial_cache.h"

namespace inspan {

// `--keep-best`: removes the large files of the finished trials that are not among the best.
class BestKeeper {
 public:
  // `options` outlive it.
  explicit BestKeeper(const SearchOptions& options) : options_(options) {}

  // Only once the results that it goes by are safely stored.
  void tidy(const Study& study, const TrialCache& cache);
  Bytes freed() const { return freed_; }

 private:
  const SearchOptions& options_;
  std::set<std::int64_t> tidied_;
  Bytes freed_ = 0;
};

}  // namespace inspan

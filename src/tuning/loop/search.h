#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuning/loop/progress.h"
#include "tuning/loop/search_options.h"

namespace inspan {

struct SearchResult {
  Study study;
  std::vector<Trial> trials;
  std::optional<Trial> best;
  int stop_signal = 0;
  std::string error;  // set if it gave up because its first trials all failed
};

// Runs trials until the study has its total, counting those of other workers and earlier runs.
SearchResult run_search(const SearchOptions& options, const Pool& pool, SearchObserver& observer);

}  // namespace inspan

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuning/loop/progress.h"
#include "tuning/loop/script_host.h"
#include "tuning/loop/search_options.h"
#include "tuning/study/catalog.h"

namespace inspan {

struct SearchResult {
  Study study;
  StudyResults results;
  std::vector<std::string> warnings;  // about the result, beside those that its trials show
  int stop_signal = 0;
  std::string error;  // set if it gave up, because its trials fail whatever their configuration
};

// Runs trials until the study has its total, counting those of other workers and earlier runs.
// A `host`, which may be null, has the last word on the options.
SearchResult run_search(SearchOptions& options, const Pool& pool, SearchObserver& observer,
                        ScriptHost* host);

}  // namespace inspan

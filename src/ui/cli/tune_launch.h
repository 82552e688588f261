#pragma once

#include <functional>

#include "ui/cli/tune_flags.h"
#include "ui/text/search_view.h"

namespace inspan {

struct LaunchedSearch {
  Pool& pool;
  SearchView& view;
  Launcher& launcher;
};

// Fits `options` to this machine, registers the job, and does `work`, whose exit status it returns.
int launch_search(const TuneFlags& flags, SearchOptions& options,
                  const std::function<int(const LaunchedSearch&)>& work);

}  // namespace inspan

#pragma once

#include <map>
#include <string>

#include "tuning/loop/trial_run.h"

namespace inspan {

struct Remark {
  enum class Weight : std::uint8_t {
    note,
    warning,
    lasting,  // a warning that is repeated beside the search's result
  };
  Weight weight = Weight::warning;
  std::string text;
};

// By topic, so that a search can make each once.
using Remarks = std::map<std::string, Remark>;

// What the user should know about a trial that has ended. `study_source` is the id of the source
// that the study has its metric from.
Remarks remarks_on(const TrialRun& run, const Trial& trial, const SearchOptions& options,
                   std::string_view study_source);

// The same for one that may still run, and so have most of its time ahead of it.
Remarks early_remarks_on(const TrialRun& run, const SearchOptions& options);

}  // namespace inspan

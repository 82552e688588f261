#pragma once

#include "ui/cli/study_repeat.h"
#include "ui/cli/tune_flags.h"

namespace inspan {

// The flags and the command with which a search ran a trial.
struct Recipe {
  TuneFlags flags;
  std::vector<std::string> command;
};

// The study's record, with the command and the space that it had when that trial began.
Json record_for(const StoredStudy& study, const Trial& trial);

// With a place for each of the `varied` parameters. It moves into the search's working folder.
Recipe recall_recipe(const StudyResults& search, const Trial& trial, const Space& varied,
                     const RepeatFlags& asked);

}  // namespace inspan

#pragma once

#include <string>

#include "machine/os/fd.h"
#include "tuning/study/trial.h"

// One trial's facts in words and JSON, the same for a search and for a stored study.
namespace inspan {

// "complete", "pruned", "failed", "running" or "waiting".
std::string state_word(TrialState state);
// "lr=0.01 batch_size=64".
std::string settings_text(const Trial& trial);
std::string metrics_text(const MetricValues& metrics);
// "val_loss=0.31 (acc=0.9)".
std::string result_text(const std::string& metric, const Trial& trial);
// Short enough for a table. Empty if the trial does not have it.
std::string setting_cell(const Trial& trial, const std::string& name);

// `study_folder` is empty for a study that has none.
Json trial_json(const Trial& trial, const Path& study_folder);

struct StudyHeading {
  std::string name;
  std::string storage;
  Direction direction = Direction::minimize;
  std::string metric;
  Path folder;
  const Trial* best = nullptr;
  std::string reproduce;  // the command that runs `best` again, if one is known
};

// What both `inspan tune --json` and `inspan study show --json` print.
Json results_json(const StudyHeading& study, std::span<const Trial> trials);
// The lines that end a search. `reproduce` may be empty.
std::string best_summary(const Trial& best, const std::string& study, const std::string& metric,
                         const Path& study_folder, const std::string& reproduce);

}  // namespace inspan

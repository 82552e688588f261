#pragma once

#include <string>

#include "machine/os/fd.h"
#include "tuning/study/study.h"
#include "tuning/study/trial.h"

// One trial's facts in words and JSON, the same for a search and for a stored study.
namespace inspan {

// "complete", "pruned", "failed", "running" or "waiting".
std::string state_word(TrialState state);
// The same, or "paused" or "infeasible".
std::string standing_word(const Trial& trial);
// "lr=0.01 batch_size=64".
std::string settings_text(const Trial& trial);
std::string metrics_text(const MetricValues& metrics);
// "val_loss=0.31 (acc=0.9)".
std::string result_text(std::span<const Objective> objectives, const Trial& trial);
// Short enough for a table. Empty if the trial does not have it.
std::string setting_cell(const Trial& trial, const std::string& name);

// `study_folder` is empty for a study that has none.
Json trial_json(const Trial& trial, const Path& study_folder);

// Labels and their texts, which may have several lines.
using Facts = std::vector<std::pair<std::string, std::string>>;
// In two columns.
std::string facts_text(const Facts& facts);

}  // namespace inspan

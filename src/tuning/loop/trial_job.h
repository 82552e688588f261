#pragma once

#include "tuning/loop/search_options.h"

// The command and files of one trial.
namespace inspan {

// A rerun gets a folder of its own inside the trial's, so that it overwrites no checkpoint.
inline Path rerun_folder(const Study& study, std::int64_t number) {
  return std::filesystem::absolute(study.trial_folder(number)) / "rerun";
}

// What `${args_json_file}` names.
inline Path config_file(const Study& study, std::int64_t number) {
  return std::filesystem::absolute(study.trial_folder(number)) / "params.json";
}

std::string reproducing_command(const SearchOptions& options, const Study& study,
                                std::int64_t number, std::span<const Setting> settings);

// Creates the trial's folder.
JobOptions prepare_job(const SearchOptions& options, const Study& study, std::int64_t number,
                       std::span<const Setting> settings);

}  // namespace inspan

#pragma once

#include "tuning/loop/search_options.h"

// The command and files of one trial.
namespace inspan {

// A rerun gets a folder of its own inside the trial's, so that it overwrites no checkpoint.
inline constexpr std::string_view rerun_folder_name = "rerun";
inline Path rerun_folder(const Study& study, std::int64_t number) {
  return std::filesystem::absolute(study.trial_folder(number)) / rerun_folder_name;
}

// What `${args_json_file}` names.
inline constexpr std::string_view config_file_name = "params.json";

std::string reproducing_command(const SearchOptions& options, const Study& study,
                                std::int64_t number, std::span<const Setting> settings);

// Controls run there one after another, each in an empty folder.
inline Path control_folder(const Study& study, const std::string& worker) {
  return study.folder / ("control-" + worker.substr(0, 6));
}

// Creates the trial's folder.
JobOptions prepare_job(const SearchOptions& options, const Path& relative_folder,
                       std::int64_t number, std::span<const Setting> settings);

}  // namespace inspan

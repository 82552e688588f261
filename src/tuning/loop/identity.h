#pragma once

#include <map>
#include <span>
#include <string>

#include "machine/os/fd.h"
#include "tuning/search/declaration.h"
#include "tuning/study/study.h"

// What makes two runs of `inspan tune` the same search.
namespace inspan {

// The words that may name the command's own code. Data and output files must not be among them:
// those change without changing the search.
std::vector<Path> script_candidates(std::span<const std::string> command);

// The scripts that a command names, each with a hash of its content.
std::map<std::string, std::string> fingerprint_scripts(std::span<const std::string> command);

// Such as "train-3fa9c2d1". Users resume by it, so the recipe can never change.
std::string default_study_name(const StudyDefinition& definition, const Path& working_folder,
                               std::size_t devices_per_trial,
                               std::span<const Declaration> declared = {},
                               const std::string& more = "", bool is_steered = false);

}  // namespace inspan

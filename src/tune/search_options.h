#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "job/job.h"
#include "lease/waiter.h"
#include "search/command_template.h"
#include "search/pruner.h"
#include "search/sampler.h"
#include "study/study.h"
#include "tune/metric_reader.h"

namespace inspan {

// The total of a search that only its time or its space ends.
inline constexpr std::size_t endless = SIZE_MAX;

struct SearchOptions {
  CommandTemplate command;
  StudyDefinition definition;
  MetricSpec metric;
  Sampler sampler = nullptr;
  Pruner pruner;
  std::uint64_t seed = 0;
  std::vector<Json> tries;  // values by name, to run first
  std::size_t total = 0;
  Clock::duration timeout{};     // zero for none
  std::optional<double> target;  // a result after which no trial starts
  std::size_t parallel = 1;
  std::size_t per_device = 1;
  bool warm = false;
  std::vector<std::string> warm_modules;  // to import beside PyTorch
  Location storage;
  std::string study_name;
  StartMode start_mode = StartMode::automatic;
  LeaseRequest request;
  JobOptions job;  // each trial has its own log folder, and its own values in the command
  std::vector<std::string> run_words;  // "inspan run -g 2 --", to reproduce a trial

  // An Optuna objective, which asks for its parameters as it runs.
  bool is_open() const { return definition.space.empty(); }
};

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

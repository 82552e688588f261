#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "jobs/launch/job.h"
#include "machine/lease/waiter.h"
#include "tuning/metrics/metric_reader.h"
#include "tuning/search/command_template.h"
#include "tuning/search/pruner.h"
#include "tuning/search/sampler.h"
#include "tuning/study/study.h"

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

}  // namespace inspan

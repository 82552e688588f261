#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "jobs/launch/job.h"
#include "machine/lease/waiter.h"
#include "tuning/loop/hosted_search.h"
#include "tuning/loop/search_plan.h"
#include "tuning/metrics/printed_metrics.h"
#include "tuning/search/command_template.h"
#include "tuning/search/sampler.h"
#include "tuning/search/scheduler.h"
#include "tuning/study/study.h"
#include "tuning/sweep/config_file.h"

namespace inspan {

// One run for `inspan study repeat`.
struct Repeat {
  std::int64_t trial = 0;  // its number in the search
  std::size_t time = 0;    // from 0
  Json values;             // by name
};

struct SearchOptions {
  CommandTemplate command;
  std::vector<ConfigFile> config_files;
  StudyDefinition definition;
  MetricSpec metric;
  Sampler sampler;
  Scheduler scheduler;
  std::uint64_t seed = 0;
  std::vector<Json> tries;      // values by name, to run first
  std::vector<Repeat> repeats;  // if there are any, the search runs nothing else
  std::optional<std::size_t> keep_best;
  bool retries_failed = false;
  std::size_t total = 0;
  Clock::duration timeout{};     // zero for none
  std::optional<double> target;  // a result after which no trial starts
  std::size_t parallel = 1;
  std::size_t per_device = 1;
  bool packs_by_load = false;  // then the search sets `per_device` as it goes
  bool warm = false;
  std::vector<std::string> warm_modules;  // to import beside PyTorch
  Path project_folder;                    // where the search was started
  Path snapshot;                          // the copy of it that is the working folder now, or empty
  std::vector<std::string> code_words;    // the command as typed, with the snapshot's paths
  Location storage;
  std::string study_name;
  bool is_name_derived = false;
  StartMode start_mode = StartMode::automatic;
  LeaseRequest request;
  JobOptions job;  // each trial has its own log folder, and its own values in the command
  std::vector<std::string> run_words;  // "inspan run -g 2 --", to reproduce a trial
  bool fills_wandb_config = false;     // as W&B's agent does
  bool reads_wandb_config = false;     // as far as the script's text shows
  std::optional<HostedSearch> hosted;  // if a script has started the search

  std::size_t cores_per_trial() const { return std::max<std::size_t>(job.cores / per_device, 1); }
  bool is_steered() const { return hosted && hosted->steers; }
};

}  // namespace inspan

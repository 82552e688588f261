#pragma once

#include <cstdint>
#include <string>

#include "job/job.h"
#include "lease/pool.h"
#include "search/command_template.h"
#include "search/sampler.h"
#include "study/study.h"
#include "tune/metric_reader.h"

namespace inspan {

struct SearchOptions {
  CommandTemplate command;
  StudyDefinition definition;
  MetricSpec metric;
  Sampler sampler = nullptr;
  std::uint64_t seed = 0;
  std::size_t total = 0;
  std::size_t parallel = 1;
  Path database;
  std::string study_name;
  StartMode start_mode = StartMode::automatic;
  LeaseRequest request;
  JobOptions job;  // all but the command and the log folder, which each trial has for itself
};

}  // namespace inspan

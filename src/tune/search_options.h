#pragma once

#include <cstdint>
#include <string>

#include "base/text.h"
#include "job/job.h"
#include "lease/waiter.h"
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
  std::vector<std::string> run_words;  // "inspan run -g 2 --", to reproduce a trial
};

// A rerun gets a folder of its own inside the trial's, so that it overwrites no checkpoint.
inline Path rerun_folder(const Study& study, std::int64_t number) {
  return std::filesystem::absolute(study.trial_folder(number)) / "rerun";
}

inline std::string reproducing_command(const SearchOptions& options, const Study& study,
                                       std::int64_t number, const Point& point) {
  return shell_line(options.run_words) + " " +
         shell_line(options.command.fill(point, rerun_folder(study, number).string()));
}

}  // namespace inspan

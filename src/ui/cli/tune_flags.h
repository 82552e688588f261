#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuning/loop/search_options.h"
#include "ui/cli/job_flags.h"
#include "ui/cli/launch_flags.h"

namespace inspan {

struct TuneFlags {
  LaunchFlags launch;
  JobFlags job;
  std::optional<std::size_t> total;
  Clock::duration timeout{};
  std::optional<std::string> budget;
  std::vector<std::string> minimize;
  std::vector<std::string> maximize;
  std::vector<Objective> objectives;  // both of those, in the order of the command line
  std::vector<std::string> constraints;
  std::optional<std::string> metric_regex;
  std::string result = "last";
  std::vector<std::string> params;
  std::optional<std::string> space;
  std::vector<std::string> tries;
  std::optional<std::string> sampler;
  std::optional<std::string> prune;
  bool resumable = false;
  std::size_t reports = 0;
  std::optional<std::size_t> keep_best;
  std::vector<std::string> earlier_studies;
  std::optional<std::string> seed;
  std::optional<std::size_t> parallel;
  std::size_t per_device = 1;
  bool packs_by_load = false;
  bool warm = false;
  std::optional<std::string> python;
  std::optional<std::string> study;
  std::string storage{default_storage};
  std::optional<std::string> log_file;
  bool fresh = false;
  bool resume = false;
  bool retry_failed = false;
  bool check = false;
  bool json = false;
  std::optional<int> host;  // the descriptor of the line to a script that has started the search
  std::vector<std::string> trial_options;  // those given that say how a trial runs, as words
};

// All that can be checked without looking at the machine. `command` is a command, a function or a
// sweep file, and flags override what a file says. `hosted` may be null.
SearchOptions to_search_options(const TuneFlags& flags, std::vector<std::string> command,
                                const HostedSearch* hosted, const Notify& note);

}  // namespace inspan

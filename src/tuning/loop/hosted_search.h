#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobs/job/warm_start.h"
#include "tuning/study/study.h"

namespace inspan {

// What a script says about a search that it has started, beyond what options can say. See
// python/inspan/_scripts/search.py.
struct HostedSearch {
  std::optional<ForkedScript> fork;  // absent if each trial has to run the script from its start
  // The script follows each trial's start and end, and may end the search or hold it back.
  bool steers = false;
  bool samples = false;  // it chooses the parameters, and trials only tell us which
  bool is_metric_returned = false;
  bool prints = false;      // while trials run, so a table that is redrawn would erase its lines
  bool is_endless = false;  // unless a total is given
  bool is_reproducible = true;
  std::vector<Objective> more_objectives;
  std::string sweep;               // the JSON of one, or empty
  std::string identity;            // what tells it from other searches of the same command
  std::vector<std::string> typed;  // the command, before a snapshot changed its paths
  Path project_folder;
  Path snapshot;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;  // that are repeated beside the result

  static HostedSearch from_json(const Json& json);
};

}  // namespace inspan

#pragma once

#include "tuning/sweep/sweep.h"
#include "ui/cli/tune_flags.h"

namespace inspan {

// What a search runs, and how its parameters reach that.
struct TuneTarget {
  Sweep sweep;  // with the command line's own additions
  CommandTemplate command;
  std::vector<ConfigFile> config_files;
  bool reads_wandb_config = false;
};

// `words` are a command, a function or a sweep file. `hosted` may be null.
TuneTarget read_target(const TuneFlags& flags, std::vector<std::string> words,
                       const HostedSearch* hosted, const Notify& note);

}  // namespace inspan

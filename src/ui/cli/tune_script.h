#pragma once

#include "ui/cli/tune_flags.h"

// `inspan tune search.py`: the script runs as usual, and hands each search that it starts to
// another `inspan tune`. See python/inspan/_scripts.
namespace inspan {

// Whether the command is a Python script that has a search of its own, and no ranges of ours.
bool is_search_script(const TuneFlags& flags, const std::vector<std::string>& command);

// `parser` tells which options were given. Returns the script's exit status.
int run_search_script(const TuneFlags& flags, const CLI::App& parser,
                      const std::vector<std::string>& command);

}  // namespace inspan

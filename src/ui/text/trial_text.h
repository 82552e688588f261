#pragma once

#include <string>
#include <vector>

#include "tuning/loop/search.h"
#include "ui/text/console.h"

// A search in words and tables. Nothing here prints.
namespace inspan {

// "[3/20] trial 2: val_loss=0.31 (acc=0.9) with lr=0.01 in 42s; best 0.28 (trial 0)".
std::string trial_line(const SearchOptions& options, const Trial& trial,
                       const SearchProgress& progress);

// The running and newest trials over a progress bar, no larger than the terminal.
std::vector<std::string> live_table(const SearchOptions& options, const SearchProgress& progress,
                                    std::optional<Seconds> time_left, TerminalSize size);

}  // namespace inspan

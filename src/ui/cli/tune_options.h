#pragma once

#include "ui/cli/tune_flags.h"

// The options of `inspan tune` as its parser has them.
namespace inspan {

// `flags` outlives the parser's use.
void add_tune_options(CLI::App& parser, TuneFlags& flags);
// After a parse: sets what depends on the order of the options, or on their text.
void finish_tune_flags(const CLI::App& parser, TuneFlags& flags);

}  // namespace inspan

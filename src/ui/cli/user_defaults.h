#pragma once

#include "ui/cli/launch_flags.h"

namespace inspan {

// Gives the options that were not typed their values from the user's config file, if `parser` is
// that of a command which starts jobs. Inside a job it does nothing, since that job has had them.
void apply_user_defaults(CLI::App& parser);

}  // namespace inspan

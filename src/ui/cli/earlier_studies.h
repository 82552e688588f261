#pragma once

#include "tuning/loop/search_options.h"

namespace inspan {

// For `--from-study`. Each name is of a study in the search's own storage, or is STORAGE#NAME, or
// is a storage whose newest study is meant. Throws for one that the search cannot learn from.
void learn_from_studies(std::span<const std::string> names, SearchOptions& options,
                        const Notify& note);

}  // namespace inspan

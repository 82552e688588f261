#pragma once

#include <optional>

#include "tuning/search/advice.h"
#include "tuning/search/random.h"

namespace inspan {

// A trial for when there are too few results to model: an earlier study's best, or one whose every
// value is far from those tried so far. Absent if none is left.
std::optional<Point> opening_trial(const History& history, const Advice& advice, Random& random);

}  // namespace inspan

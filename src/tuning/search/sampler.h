#pragma once

#include <optional>
#include <string_view>

#include "tuning/search/history.h"
#include "tuning/search/random.h"

namespace inspan {

// Proposes a point that has not been tried, or nothing when the space is exhausted.
using Sampler = std::optional<Point> (*)(const History& history, Random& random);

std::optional<Point> sample_random(const History& history, Random& random);
std::optional<Point> sample_grid(const History& history, Random& random);
std::optional<Point> sample_tpe(const History& history, Random& random);
std::optional<Point> sample_gp(const History& history, Random& random);
std::optional<Point> sample_auto(const History& history, Random& random);

// By the name that `--sampler` takes. Throws a UsageError if there is none, or if it cannot search
// this space.
Sampler choose_sampler(std::string_view name, const Space& space);

}  // namespace inspan

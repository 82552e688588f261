#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace inspan {

// One for each objective. Lower is better.
using Losses = std::span<const double>;

// Whether `a` is better in one objective, and worse in none.
bool dominates(Losses a, Losses b);

// The places of those that no other dominates, in the order of the first objective.
std::vector<std::size_t> pareto_set(std::span<const Losses> all);

}  // namespace inspan

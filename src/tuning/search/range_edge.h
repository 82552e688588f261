#pragma once

#include <optional>
#include <span>

#include "tuning/search/space.h"

namespace inspan {

// An end of a parameter's range that the results lean against.
struct RangeEdge {
  bool is_upper = false;
  bool may_be_a_limit = false;  // it is 0 or 1, past which many parameters cannot go
  Parameter next;               // as wide, with this edge in its middle
};

// `best_first` has the parameter's value in each trial.
std::optional<RangeEdge> find_edge(const Parameter& parameter, std::span<const double> best_first);

}  // namespace inspan

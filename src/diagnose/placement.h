#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>

namespace inspan {

// Where a job's processes compute, against where they should.
struct PlacementSample {
  std::size_t ranks = 1;
  std::set<int> leased_gpus;
  std::set<int> used_gpus;
  std::size_t computing_processes = 0;
};

// Each gives a warning for the user, or nothing.
std::optional<std::string> check_inside_lease(const PlacementSample& sample);
std::optional<std::string> check_spread_over_gpus(const PlacementSample& sample);

}  // namespace inspan

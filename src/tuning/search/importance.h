#pragma once

#include <vector>

#include "tuning/search/history.h"

namespace inspan {

inline constexpr std::size_t fewest_for_importances = 5;

struct Importances {
  std::vector<double> shares;  // they add up to 1; none with too few different results
  // Whether the model predicts trials that it has not seen, and so has learnt more than noise.
  bool is_reliable = false;
};

// Each parameter's share in what moves the rank of the result, alone or with others: the total
// effects on a Gaussian process. A pruned trial ranks by how it stood when it was stopped.
Importances importances(const History& history);

}  // namespace inspan

#pragma once

#include <vector>

#include "tuning/search/history.h"

namespace inspan {

// Each parameter's share in what moves the rank of the result, alone or with others: the total
// effects on a Gaussian process, scaled to add up to 1. Empty with too few different results.
std::vector<double> importances(const History& history);

}  // namespace inspan

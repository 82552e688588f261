#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace inspan {

// 0, 1, 2 and so on.
inline std::vector<int> all_ranks(int count) {
  std::vector<int> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

// What `rank` becomes in a group of those members.
inline int rank_among(const std::vector<int>& members, int rank) {
  return static_cast<int>(std::ranges::find(members, rank) - members.begin());
}

}  // namespace inspan

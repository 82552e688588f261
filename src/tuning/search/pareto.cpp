#include "tuning/search/pareto.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace inspan {

bool dominates(Losses a, Losses b) {
  bool is_better = false;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    if (a[i] > b[i]) return false;
    is_better = is_better || a[i] < b[i];
  }
  return is_better;
}

std::vector<std::size_t> pareto_set(std::span<const Losses> all) {
  std::vector<std::size_t> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  // In this order, none is dominated by a later one.
  std::ranges::stable_sort(order, std::ranges::lexicographical_compare,
                           [&](std::size_t place) { return all[place]; });
  std::vector<std::size_t> front;
  for (const std::size_t place : order) {
    const auto beats_it = [&](std::size_t kept) { return dominates(all[kept], all[place]); };
    if (std::ranges::none_of(front | std::views::reverse, beats_it)) front.push_back(place);
  }
  return front;
}

}  // namespace inspan

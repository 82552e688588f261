#include <numeric>

#include "tuning/search/sampler.h"

namespace inspan {

// Walks the grid in strides of about the golden section, which visit every point once. A search
// that is cut short has then seen all of each range rather than one corner.
std::optional<Point> sample_grid(const History& history, const Advice& /*advice*/,
                                 Random& /*random*/) {
  const std::uint64_t count = point_count(history.space()).value_or(0);
  if (history.tried_count() >= count) return std::nullopt;
  const std::uint64_t start =
      history.is_partial() ? history.outcomes().size() : history.tried_count();

  auto stride = static_cast<std::uint64_t>(static_cast<double>(count) / std::numbers::phi);
  while (std::gcd(stride, count) != 1) ++stride;
  for (std::uint64_t step = start;; ++step) {
    Point point = point_at(history.space(), step * stride % count);
    if (!history.has_tried(point)) return point;
  }
}

}  // namespace inspan

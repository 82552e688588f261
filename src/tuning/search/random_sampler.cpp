#include "tuning/search/sampler.h"

namespace inspan {

std::optional<Point> sample_random(const History& history, const Advice& /*advice*/,
                                   Random& random) {
  const Space& space = history.space();
  const auto count = point_count(space);
  if (count && history.tried_count() >= *count) return std::nullopt;

  for (int attempt = 0; attempt < 200; ++attempt) {
    Point point;
    for (const auto& parameter : space) point.push_back(parameter.from_unit(random.uniform()));
    if (!history.has_tried(point)) return point;
  }
  if (!count) return std::nullopt;

  // So few points are left that walking finds one sooner than drawing.
  for (std::uint64_t position = random.below(*count);; position = (position + 1) % *count) {
    if (Point point = point_at(space, position); !history.has_tried(point)) return point;
  }
}

}  // namespace inspan

#include "tuning/search/declared_space.h"

#include <algorithm>
#include <set>

#include "tuning/search/distribution.h"

namespace inspan {

void DeclaredSpace::observe(std::size_t trial, const StoredParameters& stored,
                            const Outcome& outcome) {
  if (const auto place = places_.find(trial); place != places_.end()) {
    history_.update(place->second, outcome);
  } else if (stored.point) {
    points_[places_[trial] = history_.add(*stored.point, outcome)] = *stored.point;
  } else if (outcome.is_result() && history_.add_foreign(stored.settings, outcome)) {
    places_[trial] = history_.outcomes().size() - 1;
  }
}

std::optional<Configuration> DeclaredSpace::configure(std::size_t /*trial*/,
                                                      const StoredParameters& stored,
                                                      const Sampler& sampler,
                                                      Random& random) const {
  const Space& space = history_.space();
  if (stored.point)
    return Configuration{.given = settings_at(space, *stored.point), .fixed = stored.fixed};
  // It began before the space was changed, and its folder may hold a checkpoint of those values.
  if (!stored.settings.empty()) return std::nullopt;
  const Json& fixed = stored.fixed;
  const bool is_all_fixed =
      std::ranges::all_of(space, [&](const Parameter& each) { return fixed.contains(each.name); });
  auto point = is_all_fixed ? Point(space.size()) : sampler.propose(history_, random);
  if (!point) point = left_out_point();
  if (!point) return std::nullopt;
  for (std::size_t i = 0; i < space.size(); ++i) {
    if (!fixed.contains(space[i].name)) continue;
    const auto value = from_external(space[i], fixed[space[i].name]);
    if (!value) return std::nullopt;
    (*point)[i] = *value;
  }
  // The fixed values may have made it one that has been tried.
  for (int attempt = 0;
       attempt < 100 && !fixed.empty() && !is_all_fixed && history_.has_tried(*point); ++attempt) {
    for (std::size_t i = 0; i < space.size(); ++i) {
      if (!fixed.contains(space[i].name)) (*point)[i] = space[i].from_unit(random.uniform());
    }
  }
  return Configuration{.given = settings_at(space, *point), .fixed = fixed};
}

// Nothing is known about a parameter that was not declared.
Json DeclaredSpace::propose(std::size_t /*trial*/, const Parameter& asked,
                            const Sampler& /*sampler*/, Random& random) const {
  return {{asked.name, to_external(asked, asked.from_unit(random.uniform()))}};
}

// A configuration that was left out failed along with everything else, so it has not had its turn.
std::optional<Point> DeclaredSpace::left_out_point() const {
  std::set<Point> counted;
  for (const auto& [place, point] : points_) {
    if (history_.outcomes()[place].kind != Outcome::Kind::ignored) counted.insert(point);
  }
  for (const auto& [place, point] : points_) {
    if (!counted.contains(point)) return point;
  }
  return std::nullopt;
}

}  // namespace inspan

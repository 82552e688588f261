#include "tuning/search/opening.h"

#include "tuning/search/sampler.h"
#include "tuning/search/trend.h"

namespace inspan {
namespace {

Place far_from(const Places& known, const Coordinates& coordinates, Random& random) {
  Place place = coordinates.draw(random);
  const auto room_at = [&](Eigen::Index p, float unit) {
    const Eigen::ArrayXf gaps = (known.col(p).array() - unit).abs();
    if (coordinates.unordered()[p]) return (gaps > 1e-6F).cast<float>().sum();
    // The ends of a range count as tried, since the best is seldom there.
    return std::min({known.rows() > 0 ? gaps.minCoeff() : 1, unit, 1 - unit});
  };
  // The very first would otherwise be the same for every seed.
  for (int attempt = 0; attempt < (known.rows() > 0 ? 3 : 1); ++attempt) {
    const Place other = coordinates.draw(random);
    for (Eigen::Index p = 0; p < place.size(); ++p) {
      if (room_at(p, other[p]) > room_at(p, place[p])) place[p] = other[p];
    }
  }
  return place;
}

}  // namespace

std::optional<Point> opening_trial(const History& history, const Advice& advice, Random& random) {
  const Coordinates coordinates(history.space());
  std::vector<Place> wishes;
  for (const auto& study : advice.earlier_studies) {
    const auto model = study->model_for(history.space());
    if (!model) continue;
    // By its model, since its best result may be luck.
    const Surrogate& loss = model->losses.front();
    Eigen::Index best = 0;
    loss.mean_at(loss.known()).minCoeff(&best);
    wishes.push_back(coordinates.nearest_to(loss.known().row(best)));
  }
  wishes.push_back(
      far_from(coordinates.of_trials(history, history.shortlist()), coordinates, random));
  for (const Place& wish : wishes) {
    if (Point point = coordinates.point_at(wish); !history.has_tried(point)) return point;
  }
  return sample_random(history, advice, random);
}

}  // namespace inspan

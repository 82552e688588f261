#include <algorithm>

#include "tuning/search/acquisition.h"
#include "tuning/search/opening.h"
#include "tuning/search/sampler.h"

// Bayesian optimisation: model the results with a Gaussian process, and propose the untried point
// with the most expected improvement.
namespace inspan {
namespace {

// Where poor trials are cut short, it costs little to look around first.
constexpr std::size_t opening_when_pruning = 8;

struct Candidate {
  float score = 0;
  Place place;
};

// Climbs the acquisition by mutation, which serves discrete and continuous parameters alike.
class HillClimber {
 public:
  explicit HillClimber(const Acquisition& acquisition) : acquisition_(acquisition) {}

  template <typename Propose>
  void try_out(Eigen::Index count, Propose propose) {
    Places places(count, acquisition_.leaders().cols());
    for (auto row : places.rowwise()) row = propose();
    for (Eigen::Index i = 0; const float score : acquisition_.score(places)) {
      candidates_.push_back({.score = score, .place = places.row(i++)});
    }
    std::ranges::stable_sort(candidates_, std::greater(), &Candidate::score);
    const auto repeats = std::ranges::unique(candidates_, {}, &Candidate::place);
    candidates_.erase(repeats.begin(), repeats.end());
  }

  const std::vector<Candidate>& best_first() const { return candidates_; }

 private:
  const Acquisition& acquisition_;
  std::vector<Candidate> candidates_;
};

// Whether the next trial should look far and wide.
//
// Ranks make the smallest gain look large, so on a plateau the process would polish for ever.
// Trials that were cut short seldom beat the best, so there the time since then says nothing.
bool should_explore(const History& history, bool prunes, Random& random) {
  if (prunes) return random.uniform() < 0.05;
  const std::size_t best = history.best_first(1).front();
  if (history.outcomes()[best].more_objectives() > 0) return false;
  const auto since_best = history.outcomes().subspan(best + 1);
  const auto results = static_cast<double>(std::ranges::count_if(since_best, &Outcome::is_result));
  return random.uniform() < 0.6 * std::clamp((results - 5) / 10, 0.0, 1.0);
}

// Against the edge of a range the process always expects a little more just there, and would try
// that one spot for ever.
bool is_crowded_edge(const History& history, const Point& point) {
  constexpr double near = 0.04;
  constexpr std::size_t recent = 20;
  constexpr std::size_t most_near = 6;
  const Space& space = history.space();
  const std::size_t count = history.outcomes().size();
  std::size_t crowd = 0;
  for (std::size_t trial = count - std::min(count, recent); trial < count; ++trial) {
    bool is_near = true;
    bool is_at_edge = false;
    for (std::size_t p = 0; p < space.size() && is_near; ++p) {
      const double unit = history.units(p)[trial];
      is_near = std::abs(unit - space[p].to_unit(point[p])) <= near;
      is_at_edge = is_at_edge || (space[p].choices.empty() && std::min(unit, 1 - unit) < near / 2);
    }
    if (is_near && is_at_edge) ++crowd;
  }
  return crowd >= most_near;
}

}  // namespace

std::optional<Point> sample_gp(const History& history, const Advice& advice, Random& random) {
  const auto outcomes = history.outcomes();
  const bool prunes = std::ranges::any_of(outcomes, &Outcome::is_cut_short);
  if (history.result_count() < 2 || (prunes && outcomes.size() < opening_when_pruning))
    return opening_trial(history, advice, random);
  const Coordinates coordinates(history.space());
  const Acquisition acquisition(history, coordinates, advice, random);
  const auto near_a_leader = [&](double scale) {
    const Places& leaders = acquisition.leaders();
    return coordinates.mutate(leaders.row(static_cast<Eigen::Index>(random.below(leaders.rows()))),
                              scale, random);
  };
  const auto any_scale = [&] { return 0.3 * std::pow(0.01, random.uniform()); };

  HillClimber climb(acquisition);
  if (should_explore(history, prunes, random)) {
    climb.try_out(300, [&] {
      return !prunes && random.uniform() < 0.5 ? near_a_leader(0.4) : coordinates.draw(random);
    });
  } else {
    climb.try_out(100, [&] { return coordinates.draw(random); });
    climb.try_out(300, [&] { return near_a_leader(any_scale()); });
    for (int round = 0; round < 3; ++round) {
      climb.try_out(100, [&] {
        const auto& best = climb.best_first();
        const Place& from = best[random.below(std::min<std::size_t>(best.size(), 5))].place;
        return coordinates.mutate(from, any_scale(), random);
      });
    }
  }
  for (const auto& candidate : climb.best_first()) {
    Point point = coordinates.point_at(candidate.place);
    if (!history.has_tried(point) && !is_crowded_edge(history, point)) return point;
  }
  return sample_random(history, advice, random);
}

}  // namespace inspan

#include <algorithm>

#include "tuning/search/parzen.h"
#include "tuning/search/sampler.h"

// The tree-structured Parzen estimator (Bergstra et al., 2011), in its multivariate form: model the
// best trials and the rest as two densities, and propose where the first most exceeds the second.
namespace inspan {
namespace {

constexpr std::size_t startup_trials = 10;
constexpr std::size_t candidate_count = 24;
constexpr std::size_t largest_good_group = 25;
constexpr std::size_t recent_trials = 25;

struct Groups {
  std::vector<std::size_t> good;  // best first
  std::vector<std::size_t> bad;   // oldest first
};

// Running trials count as bad, which sends parallel trials apart (the "constant liar"). So do
// failed ones, which steers away from what crashes.
Groups split_trials(const History& history) {
  const auto outcomes = history.outcomes();
  Groups groups{
      .good = history.best_first(std::min((history.result_count() + 9) / 10, largest_good_group))};
  std::vector<bool> is_good(outcomes.size());
  for (const std::size_t trial : groups.good) is_good[trial] = true;
  for (const std::size_t trial : history.shortlist()) {
    if (!is_good[trial] && outcomes[trial].kind != Outcome::Kind::ignored) {
      groups.bad.push_back(trial);
    }
  }
  return groups;
}

// The newest trials weigh 1, and older ones less and less.
std::vector<float> weights_by_age(std::size_t count) {
  std::vector<float> weights(count, 1);
  const std::size_t old = count - std::min(count, recent_trials);
  for (std::size_t i = 0; i < old; ++i) {
    weights[i] = static_cast<float>(i + 1) / static_cast<float>(old + 1);
  }
  return weights;
}

std::vector<Point> untried_candidates(const ParzenEstimator& good, const History& history,
                                      Random& random) {
  std::vector<Point> candidates;
  for (std::size_t draws = 0; draws < 10 * candidate_count; ++draws) {
    Point point = good.sample(random);
    if (!history.has_tried(point)) candidates.push_back(std::move(point));
    if (candidates.size() == candidate_count) break;
  }
  return candidates;
}

}  // namespace

std::optional<Point> sample_tpe(const History& history, const Advice& advice, Random& random) {
  if (history.result_count() < startup_trials) return sample_random(history, advice, random);

  const Groups groups = split_trials(history);
  const ParzenEstimator good(history, groups.good, std::vector<float>(groups.good.size(), 1));
  const ParzenEstimator bad(history, groups.bad, weights_by_age(groups.bad.size()));

  const auto candidates = untried_candidates(good, history, random);
  if (candidates.empty()) return sample_random(history, advice, random);
  auto scores = good.log_density(candidates);
  std::ranges::transform(scores, bad.log_density(candidates), scores.begin(), std::minus());
  return candidates[std::ranges::max_element(scores) - scores.begin()];
}

}  // namespace inspan

#include "tuning/search/importance.h"

#include <numeric>

#include "tuning/search/gaussian_process.h"

namespace inspan {

std::vector<double> importances(const History& history) {
  constexpr std::size_t fewest_ranked = 5;
  constexpr std::size_t most_ranked = 400;
  constexpr Eigen::Index draws = 1000;
  const auto all = history.best_first();
  const auto outcomes = history.outcomes();
  if (all.size() < fewest_ranked || history.space().empty() ||
      outcomes[all.front()].ties_with(outcomes[all.back()])) {
    return {};
  }
  const std::size_t count = std::min(all.size(), most_ranked);
  std::vector<std::size_t> results;
  for (std::size_t i = 0; i < count; ++i) results.push_back(all[i * all.size() / count]);

  const Coordinates coordinates(history.space());
  const Places known = coordinates.of_trials(history, results);
  const auto targets = rank_targets(history, results);
  const GaussianProcess model(fit_kernel(known, targets, coordinates.unordered()), known, targets);

  // Jansen's estimator, over the values that trials had.
  Random random(0, 0);
  const auto draw = [&](auto column, Eigen::Index parameter) {
    for (float& unit : column)
      unit = known(static_cast<Eigen::Index>(random.below(count)), parameter);
  };
  Places base(draws, known.cols());
  for (Eigen::Index p = 0; p < known.cols(); ++p) draw(base.col(p), p);
  const Eigen::ArrayXf before = model.predict(base).mean;
  std::vector<double> effects;
  for (Eigen::Index p = 0; p < known.cols(); ++p) {
    Places changed = base;
    draw(changed.col(p), p);
    effects.push_back((model.predict(changed).mean - before).square().mean());
  }
  const double total = std::reduce(effects.begin(), effects.end());
  if (!(total > 0)) return {};
  for (double& effect : effects) effect /= total;
  return effects;
}

}  // namespace inspan

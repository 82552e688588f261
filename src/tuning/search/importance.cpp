#include "tuning/search/importance.h"

#include <numeric>

#include "tuning/search/gaussian_process.h"

namespace inspan {
namespace {

// The share of the targets' variance that is predicted for trials which the process has not seen.
double explained_share(const Kernel& kernel, const Places& known, const Eigen::VectorXd& targets) {
  constexpr Eigen::Index folds = 5;
  double missed = 0;
  for (Eigen::Index fold = 0; fold < folds; ++fold) {
    std::vector<Eigen::Index> seen;
    std::vector<Eigen::Index> unseen;
    for (Eigen::Index i = 0; i < known.rows(); ++i)
      (i % folds == fold ? unseen : seen).push_back(i);
    const GaussianProcess model(kernel, known(seen, Eigen::placeholders::all), targets(seen));
    const Eigen::ArrayXd guessed =
        model.predict(known(unseen, Eigen::placeholders::all)).mean.cast<double>();
    missed += (guessed - targets(unseen).array()).square().sum();
  }
  return 1 - (missed / (targets.array() - targets.mean()).square().sum());
}

}  // namespace

Importances importances(const History& history) {
  constexpr std::size_t most_ranked = 400;
  constexpr Eigen::Index draws = 1000;
  const auto all = history.best_first();
  const auto outcomes = history.outcomes();
  if (all.size() < fewest_for_importances || history.space().empty() ||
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
  // The kernel has seen all trials, so a few of them are predicted too well.
  const bool has_enough = count >= 8 + (2 * history.space().size());
  return {.shares = effects,
          .is_reliable = has_enough && explained_share(model.kernel(), known, targets) > 0.3};
}

}  // namespace inspan

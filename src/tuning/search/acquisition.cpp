#include "tuning/search/acquisition.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace inspan {
namespace {

using Eigen::ArrayXf;
using Eigen::Index;
using Eigen::VectorXd;
using Trials = std::vector<std::size_t>;

constexpr std::size_t most_results = 120;
constexpr std::size_t most_failures = 40;
constexpr std::size_t most_running = 40;
constexpr Index leader_count = 5;
// The chance of success counts with this power: beyond a limit, the loss would often go on falling.
constexpr float caution = 16;

Trials those(const History& history, Outcome::Kind kind) {
  Trials trials;
  for (std::size_t trial = 0; const auto& outcome : history.outcomes()) {
    if (outcome.kind == kind) trials.push_back(trial);
    ++trial;
  }
  return trials;
}

// The first half of `most`, and an even spread of the rest.
Trials thin_out(const Trials& trials, std::size_t most) {
  if (trials.size() <= most) return trials;
  const std::size_t half = most / 2;
  Trials kept(trials.begin(), trials.begin() + static_cast<std::ptrdiff_t>(half));
  for (std::size_t i = 0; i < half; ++i)
    kept.push_back(trials[half + (i * (trials.size() - half) / half)]);
  return kept;
}

Trials newest(Trials trials, std::size_t most) {
  std::ranges::reverse(trials);
  return thin_out(trials, most);
}

Places stacked(const Places& top, const Places& bottom) {
  Places both(top.rows() + bottom.rows(), top.cols());
  both.topRows(top.rows()) = top;
  both.bottomRows(bottom.rows()) = bottom;
  return both;
}

// Where a parameter has so many values, a trial can lie as good as on top of another, and then
// only draws the noise again.
bool allows_near_repeats(const Space& space) {
  return std::ranges::any_of(
      space, [](const Parameter& p) { return p.value_count().value_or(UINT64_MAX) > 100; });
}

// Towards evenly spaced ranks of the same variance, so that a lucky result stands out less.
VectorXd with_short_tails(const VectorXd& quantiles) {
  return quantiles.unaryExpr([](double z) {
    return std::lerp(z, std::numbers::sqrt3 * std::erf(z / std::numbers::sqrt2), 0.7);
  });
}

double log_normal_cdf(double z) {
  return z < -30 ? -z * z / 2 : std::log(std::erfc(-z / std::numbers::sqrt2) / 2);
}

// Of a standard normal below `z`. Far out, where the two terms cancel, it takes their asymptote.
double log_expected_gain(double z) {
  const double log_density = (-z * z / 2) - (std::log(2 * std::numbers::pi) / 2);
  if (z < -20) return log_density - (2 * std::log(-z));
  return std::log(std::exp(log_density) + (z * std::exp(log_normal_cdf(z))));
}

}  // namespace

Acquisition::Acquisition(const History& history, const Coordinates& coordinates)
    : shuns_noise_(allows_near_repeats(history.space())) {
  const Trials results = thin_out(history.best_first(), most_results);
  const Places known = coordinates.of_trials(history, results);
  VectorXd targets = rank_targets(history, results);
  if (shuns_noise_) targets = with_short_tails(targets);
  leaders_ = known.topRows(std::min(leader_count, known.rows()));
  loss_ = GaussianProcess(fit_kernel(known, targets, coordinates.unordered()), known, targets);
  to_beat_ = loss_.predict(known).mean.minCoeff();
  // A gain within the noise is none.
  if (shuns_noise_) to_beat_ -= static_cast<float>(std::sqrt(loss_.kernel().noise));

  const Places failed =
      coordinates.of_trials(history, newest(those(history, Outcome::Kind::failed), most_failures));
  if (failed.rows() > 0) {
    const Places sound =
        coordinates.of_trials(history, thin_out(results, most_results - most_failures));
    VectorXd signs = VectorXd::Ones(sound.rows() + failed.rows());
    signs.tail(failed.rows()).setConstant(-1);
    const Places all = stacked(sound, failed);
    success_.emplace(fit_kernel(all, signs, coordinates.unordered()), all, signs);
  }

  // A running or failed trial is taken to have the result that we expect, but no record one. That
  // leaves nothing to learn next to it.
  const Places unknown = stacked(
      failed,
      coordinates.of_trials(history, newest(those(history, Outcome::Kind::running), most_running)));
  if (unknown.rows() == 0) return;
  VectorXd believed(known.rows() + unknown.rows());
  believed << targets, loss_.predict(unknown).mean.max(to_beat_).cast<double>();
  loss_ = GaussianProcess(loss_.kernel(), stacked(known, unknown), believed);
}

ArrayXf Acquisition::score(const Places& places) const {
  const Prediction loss = loss_.predict(places);
  const auto gain = [](float z) { return static_cast<float>(log_expected_gain(z)); };
  ArrayXf scores = loss.deviation.log() + ((to_beat_ - loss.mean) / loss.deviation).unaryExpr(gain);
  if (shuns_noise_) {
    // Little is learnt where the noise is all that is unknown (Huang et al., 2006).
    const auto luck = static_cast<float>(loss_.kernel().noise);
    scores += (1 - (luck / (loss.deviation.square() + luck)).sqrt()).max(1e-9F).log();
  }
  if (!success_) return scores;
  const Prediction success = success_->predict(places);
  const auto noise = static_cast<float>(success_->kernel().noise);
  const auto chance = [](float z) { return static_cast<float>(log_normal_cdf(z)); };
  const ArrayXf z = success.mean / (success.deviation.square() + noise).sqrt();
  return scores + caution * z.unaryExpr(chance);
}

}  // namespace inspan

#include "search/acquisition.h"

#include <algorithm>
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
constexpr float caution = 4;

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

Acquisition::Acquisition(const History& history, const Coordinates& coordinates) {
  const Trials results = thin_out(history.best_first(), most_results);
  const Places known = coordinates.of_trials(history, results);
  const VectorXd targets = rank_targets(history, results);
  leaders_ = known.topRows(std::min(leader_count, known.rows()));
  loss_.emplace(fit_kernel(known, targets, coordinates.unordered()), known, targets);
  to_beat_ = loss_->predict(known).mean.minCoeff();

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
  believed << targets, loss_->predict(unknown).mean.max(to_beat_).cast<double>();
  loss_ = GaussianProcess(loss_->kernel(), stacked(known, unknown), believed);
}

ArrayXf Acquisition::score(const Places& places) const {
  const Prediction loss = loss_->predict(places);
  const auto gain = [](float z) { return static_cast<float>(log_expected_gain(z)); };
  ArrayXf scores = loss.deviation.log() + ((to_beat_ - loss.mean) / loss.deviation).unaryExpr(gain);
  if (!success_) return scores;
  const Prediction success = success_->predict(places);
  const auto noise = static_cast<float>(success_->kernel().noise);
  const auto chance = [](float z) { return static_cast<float>(log_normal_cdf(z)); };
  const ArrayXf z = success.mean / (success.deviation.square() + noise).sqrt();
  return scores + caution * z.unaryExpr(chance);
}

}  // namespace inspan

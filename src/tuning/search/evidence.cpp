#include "tuning/search/evidence.h"

#include <algorithm>
#include <numbers>

#include "tuning/search/gaussian_process.h"

namespace inspan {
namespace {

using Eigen::ArrayXd;
using Eigen::Index;
using Eigen::VectorXd;
using Trials = std::vector<std::size_t>;

constexpr std::size_t most_results = 120;
// The other quantities are smoother, or matter less.
constexpr std::size_t most_side_results = 80;
constexpr std::size_t most_failures = 40;

// Towards evenly spaced ranks of the same variance, so that a lucky result stands out less.
VectorXd with_short_tails(const VectorXd& quantiles) {
  return quantiles.unaryExpr([](double z) {
    return std::lerp(z, std::numbers::sqrt3 * std::erf(z / std::numbers::sqrt2), 0.7);
  });
}

// Ranks hide whether a gain is large, so this mixes in the logarithm of each value's distance from
// just below the best. Neither the metric's scale nor a diverged run changes that.
VectorXd with_distances(const VectorXd& quantiles, const ArrayXd& rising) {
  const double spread = rising[rising.size() / 2] - rising[0];
  if (!std::isfinite(spread) || spread <= 0) return quantiles;
  ArrayXd logs = (((rising - rising[0]) / spread) + 0.25).min(5).log();
  logs -= logs.mean();
  constexpr double share = 0.55;
  return ((1 - share) * quantiles.array()) + (share * logs / std::sqrt(logs.square().mean()));
}

// Of the results that have a value.
template <typename Value>
std::pair<Trials, ArrayXd> in_order_of(const History& history, Value value_of) {
  const auto value = [&](std::size_t trial) { return value_of(history.outcomes()[trial]); };
  Trials trials = history.shortlist();
  std::erase_if(trials, [&](std::size_t trial) {
    return !history.outcomes()[trial].is_result() || std::isnan(value(trial));
  });
  std::ranges::stable_sort(trials, {}, value);
  trials = thin_out(trials, most_side_results);
  ArrayXd values(trials.size());
  std::ranges::transform(trials, values.begin(), value);
  return {trials, values};
}

VectorXd quantiles_of(const ArrayXd& rising) {
  return normal_quantiles(rising.size(), [&](Index a, Index b) { return rising[a] == rising[b]; });
}

}  // namespace

Trials thin_out(const Trials& trials, std::size_t most) {
  if (trials.size() <= most) return trials;
  const std::size_t half = most / 2;
  Trials kept(trials.begin(), trials.begin() + static_cast<std::ptrdiff_t>(half));
  for (std::size_t i = 0; i < half; ++i)
    kept.push_back(trials[half + (i * (trials.size() - half) / half)]);
  return kept;
}

bool allows_near_repeats(const Space& space) {
  return std::ranges::any_of(
      space, [](const Parameter& p) { return p.value_count().value_or(UINT64_MAX) > 100; });
}

Evidence evidence_on_loss(const History& history, std::size_t objective) {
  if (objective > 0) {
    const auto [trials, losses] = in_order_of(history, [&](const Outcome& outcome) {
      return objective < outcome.losses.size() ? outcome.losses[objective] : NAN;
    });
    if (trials.empty()) return {};
    return {trials, with_distances(quantiles_of(losses), losses)};
  }
  Evidence evidence{thin_out(history.best_first(SIZE_MAX, Merit::first_objective), most_results)};
  evidence.targets = rank_targets(history, evidence.trials);
  if (allows_near_repeats(history.space())) evidence.targets = with_short_tails(evidence.targets);
  ArrayXd losses(evidence.trials.size());
  for (Index i = 0; const std::size_t trial : evidence.trials) {
    if (history.outcomes()[trial].is_cut_short()) return evidence;
    losses[i++] = history.outcomes()[trial].loss();
  }
  if (losses.size() > 0) evidence.targets = with_distances(evidence.targets, losses);
  return evidence;
}

Evidence evidence_on_excess(const History& history, std::size_t constraint) {
  const auto [trials, excesses] = in_order_of(history, [&](const Outcome& outcome) {
    return constraint < outcome.excesses.size() ? outcome.excesses[constraint] : NAN;
  });
  if (trials.empty()) return {};
  const VectorXd quantiles = quantiles_of(excesses);
  const Index met = (excesses <= 0).count();
  const Index count = excesses.size();
  const double below = met > 0 ? quantiles[met - 1] : quantiles[0] - 1;
  const double above = met < count ? quantiles[met] : quantiles[count - 1] + 1;
  const bool is_between = met > 0 && met < count && excesses.allFinite();
  const double part = is_between ? excesses[met - 1] / (excesses[met - 1] - excesses[met]) : 0.5;
  return {trials, quantiles.array() - std::lerp(below, above, part)};
}

Evidence evidence_on_failure(const History& history) {
  Trials failed;
  for (std::size_t trial = history.outcomes().size(); trial-- > 0;) {
    if (history.outcomes()[trial].kind == Outcome::Kind::failed) failed.push_back(trial);
  }
  if (failed.empty()) return {};
  failed = thin_out(failed, most_failures);
  Trials trials = thin_out(history.best_first(), most_side_results);
  trials.insert(trials.end(), failed.begin(), failed.end());
  VectorXd signs = -VectorXd::Ones(std::ssize(trials));
  signs.tail(std::ssize(failed)).setOnes();
  return {trials, signs};
}

Evidence evidence_on_cost(const History& history) {
  const auto [trials, logs] = in_order_of(history, [](const Outcome& outcome) {
    const auto reports = static_cast<double>(std::max<std::size_t>(outcome.cost.reports, 1));
    return outcome.cost.seconds > 0 ? std::log(outcome.cost.seconds / reports) : NAN;
  });
  return {trials, logs};
}

}  // namespace inspan

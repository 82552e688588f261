#include "tuning/search/acquisition.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tuning/search/pareto.h"

namespace inspan {
namespace {

using Eigen::ArrayXf;
using Eigen::Index;
using Trials = std::vector<std::size_t>;

constexpr Index leader_count = 5;
// Each has a model, and a suggestion has to stay quick.
constexpr std::size_t most_objectives = 6;
constexpr std::size_t most_constraints = 4;
// The chance of success counts with this power: beyond a limit, the loss would often go on falling.
constexpr float caution = 24;
// The same for a constraint, whose model also knows how near each trial came to the limit.
constexpr float care = 6;

// The newest of those that have failed, and of those that still run.
Trials without_result(const History& history) {
  constexpr std::size_t most_of_each = 40;
  Trials all;
  for (const auto kind : {Outcome::Kind::failed, Outcome::Kind::running}) {
    Trials trials;
    for (std::size_t trial = history.outcomes().size(); trial-- > 0;) {
      if (history.outcomes()[trial].kind == kind) trials.push_back(trial);
    }
    std::ranges::copy(thin_out(trials, most_of_each), std::back_inserter(all));
  }
  return all;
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

// That the quantity comes out below 0.
ArrayXf log_chance_below_zero(const Surrogate& quantity, const Places& places) {
  const auto [mean, deviation] = quantity.predict(places);
  const ArrayXf z = -mean / (deviation.square() + quantity.noise()).sqrt();
  return z.unaryExpr([](float each) { return static_cast<float>(log_normal_cdf(each)); });
}

}  // namespace

Acquisition::Acquisition(const History& history, const Coordinates& coordinates,
                         const Advice& advice, Random& random)
    : shuns_noise_(allows_near_repeats(history.space())),
      // With few results, the process is too sure of itself.
      boldness_(
          std::lerp(1.4F, 1.0F, std::min(static_cast<float>(history.result_count()) / 50, 1.0F))),
      thrift_(static_cast<float>(advice.time_left)) {
  Trials feasible;
  while (losses_.size() < most_objectives) {
    const Evidence evidence = evidence_on_loss(history, losses_.size());
    if (evidence.trials.empty()) break;
    if (losses_.empty()) feasible = evidence.trials;
    Trend trend = trend_of_loss(history, coordinates, advice, evidence, losses_.size());
    losses_.emplace_back(history, coordinates, evidence, std::move(trend));
  }
  while (excesses_.size() < most_constraints) {
    const Evidence evidence = evidence_on_excess(history, excesses_.size());
    if (evidence.trials.empty()) break;
    excesses_.emplace_back(history, coordinates, evidence);
  }
  if (const Evidence evidence = evidence_on_failure(history); !evidence.trials.empty())
    failure_.emplace(history, coordinates, evidence);
  if (const Evidence evidence = thrift_ > 0 ? evidence_on_cost(history) : Evidence();
      !evidence.trials.empty())
    cost_.emplace(history, coordinates, evidence);

  const auto breaks = [&](std::size_t trial) { return !history.outcomes()[trial].is_feasible(); };
  // While no trial is feasible, any that is would be a gain.
  const std::size_t worst = feasible.back();
  std::erase_if(feasible, breaks);
  if (feasible.empty()) feasible = {worst};
  const Places known = coordinates.of_trials(history, feasible);
  const Places unknown = coordinates.of_trials(history, without_result(history));
  if (losses_.size() == 1) {
    aim_at_best(known, unknown, std::ranges::any_of(history.outcomes(), &Outcome::is_cut_short));
  } else {
    aim_at_front(known, unknown, random);
  }
  for (const auto& study : advice.earlier_studies) {
    const auto model = study->model_for(history.space());
    if (!model) continue;
    leaders_.conservativeResize(leaders_.rows() + 1, Eigen::NoChange);
    leaders_.bottomRows(1) = model->losses.front().known().row(0);
  }
  for (auto leader : leaders_.rowwise()) leader = coordinates.nearest_to(leader);
}

void Acquisition::aim_at_best(const Places& feasible, const Places& unknown, bool prunes) {
  Surrogate& loss = losses_.front();
  leaders_ = feasible.topRows(std::min(leader_count, feasible.rows()));
  // A gain within the noise is none. Where poor trials are cut short, it pays to aim higher still.
  const float noise = std::sqrt(loss.noise());
  const float continuous_margin = prunes ? (1.25F * noise) + 0.1F : noise;
  to_beat_ = loss.mean_at(feasible).minCoeff() - (shuns_noise_ ? continuous_margin : 0.1F);
  loss.assume(unknown, to_beat_);
}

void Acquisition::aim_at_front(const Places& feasible, const Places& unknown, Random& random) {
  Places all(feasible.rows() + unknown.rows(), feasible.cols());
  all << feasible, unknown;
  Eigen::MatrixXd means(losses_.size(), all.rows());
  for (Index objective = 0; Surrogate& loss : losses_) {
    means.row(objective++) = loss.mean_at(all).cast<double>();
    loss.assume(unknown, -INFINITY);
  }
  std::vector<Losses> each;
  for (const auto& column : means.colwise()) each.emplace_back(column.data(), column.size());
  const Trials front = pareto_set(each);
  leaders_ = all(front, Eigen::placeholders::all);
  const Eigen::ArrayXXf values = means(Eigen::placeholders::all, front).transpose().cast<float>();
  // The volume reaches past the ends of the front, so that it pays to extend them.
  const ArrayXf worst_of_all = means.rowwise().maxCoeff().cast<float>();
  front_gain_.emplace(values, ((worst_of_all + values.colwise().maxCoeff().transpose()) / 2) + 0.2F,
                      random);
}

ArrayXf Acquisition::improvement(const Places& places) const {
  std::vector<Prediction> losses;
  for (const Surrogate& loss : losses_)
    losses.emplace_back(loss.predict(places)).deviation *= boldness_;
  if (front_gain_) return front_gain_->of(losses);
  const auto& [mean, deviation] = losses.front();
  const auto gain = [](float z) { return static_cast<float>(log_expected_gain(z)); };
  ArrayXf gains = deviation.log() + ((to_beat_ - mean) / deviation).unaryExpr(gain);
  if (!shuns_noise_) return gains;
  // Little is learnt where the noise is all that is unknown (Huang et al., 2006).
  const float luck = losses_.front().noise();
  return gains + (1 - (luck / (deviation.square() + luck)).sqrt()).max(1e-9F).log();
}

ArrayXf Acquisition::score(const Places& places) const {
  ArrayXf scores = improvement(places);
  if (failure_) scores += caution * log_chance_below_zero(*failure_, places);
  for (const Surrogate& excess : excesses_) scores += care * log_chance_below_zero(excess, places);
  // Cheap trials are to show the way, and the last ones to be the best (Lee et al., 2020).
  if (cost_) scores -= thrift_ * cost_->mean_at(places);
  return scores;
}

}  // namespace inspan

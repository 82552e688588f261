#include "tuning/search/trend.h"

#include <Eigen/Cholesky>

namespace inspan {
namespace {

using Eigen::ArrayXf;
using Eigen::Index;

// From 0 at `centre` to about 1 for each parameter that is far from it.
ArrayXf distances_from(const Place& centre, const Places& places,
                       const std::vector<bool>& unordered, float choice_weight) {
  ArrayXf sum = ArrayXf::Zero(places.rows());
  for (Index p = 0; p < places.cols(); ++p) {
    const ArrayXf gaps = (places.col(p).array() - centre[p]).abs();
    sum += unordered[p] ? (choice_weight * (gaps > 1e-6F).cast<float>()).eval()
                        : (2 * gaps).square().min(1.0F).eval();
  }
  return sum / std::sqrt(static_cast<float>(places.cols()));
}

Trend towards_middle(const Coordinates& coordinates, float weight) {
  return [&coordinates, weight](const Places& places) -> ArrayXf {
    const Place middle = Place::Constant(places.cols(), 0.5F);
    return weight * distances_from(middle, places, coordinates.unordered(), 0);
  };
}

Trend towards_nearest(Places guesses, const Coordinates& coordinates) {
  return [&coordinates, guesses = std::move(guesses)](const Places& places) {
    ArrayXf nearest = ArrayXf::Constant(places.rows(), INFINITY);
    for (const auto& guess : guesses.rowwise())
      nearest = nearest.min(distances_from(guess, places, coordinates.unordered(), 0.15F));
    return nearest;
  };
}

// A part of the trend, and what is believed of its weight.
struct Hint {
  Trend shape;
  float weight = 0;
  float doubt = 0;  // a standard deviation
};

// Bayesian regression, in which the process stands for all that the hints do not explain.
void weigh(std::vector<Hint>& hints, const Places& known, const Eigen::VectorXf& targets,
           const Coordinates& coordinates) {
  const Index count = std::ssize(hints);
  Eigen::MatrixXf columns(known.rows(), count + 1);
  columns.col(count) = targets;
  for (Index i = 0; i < count; ++i) {
    const ArrayXf shape = hints[i].shape(known);
    columns.col(i) = hints[i].doubt * shape;
    columns.col(count).array() -= hints[i].weight * shape;
  }
  const GaussianProcess rest(usual_kernel(coordinates.unordered()), known, targets.cast<double>());
  columns = rest.whiten(columns);
  const Eigen::MatrixXd products = columns.transpose().lazyProduct(columns).cast<double>();
  const Eigen::MatrixXd precision =
      products.topLeftCorner(count, count) + Eigen::MatrixXd::Identity(count, count);
  const Eigen::VectorXd shifts = precision.llt().solve(products.col(count).head(count));
  for (Index i = 0; Hint& hint : hints)
    hint.weight = std::max(hint.weight + (hint.doubt * static_cast<float>(shifts[i++])), 0.0F);
}

// The newest of the trials that the user has named, and that have not failed.
std::vector<std::size_t> guesses_in(const History& history) {
  constexpr std::size_t most = 8;
  std::vector<std::size_t> guesses;
  for (std::size_t trial = history.outcomes().size(); trial-- > 0 && guesses.size() < most;) {
    const Outcome& outcome = history.outcomes()[trial];
    if (outcome.is_guess && (outcome.is_result() || outcome.kind == Outcome::Kind::running))
      guesses.push_back(trial);
  }
  return guesses;
}

}  // namespace

Trend trend_of_loss(const History& history, const Coordinates& coordinates, const Advice& advice,
                    const Evidence& evidence, std::size_t objective) {
  const auto results = static_cast<float>(evidence.trials.size());
  std::vector<Hint> hints;
  for (const auto& study : advice.earlier_studies) {
    const auto model = study->model_for(history.space());
    if (!model || objective >= model->losses.size()) continue;
    hints.push_back({.shape = [model, objective](const Places& places) {
      return model->losses[objective].mean_at(places);
    }});
  }
  // Each hint fades as results come, and the doubt is wide enough for a few of them to undo it.
  for (const auto count = static_cast<float>(hints.size()); Hint& hint : hints) {
    hint.weight = 2.5F / count / (1 + (results / 14));
    hint.doubt = 3.5F / std::sqrt(count);
  }
  if (const auto guesses = guesses_in(history); !guesses.empty() && objective == 0) {
    hints.push_back({.shape = towards_nearest(coordinates.of_trials(history, guesses), coordinates),
                     .weight = 0.8F / (1 + (results / 9)),
                     .doubt = 2});
  }
  // A further objective is mostly a cost, which is lowest at an end.
  Trend middle = towards_middle(coordinates, objective > 0 ? 0 : 0.7F);
  if (hints.empty()) return middle;
  const Places known = coordinates.of_trials(history, evidence.trials);
  weigh(hints, known, evidence.targets.cast<float>() - middle(known).matrix(), coordinates);
  std::erase_if(hints, [](const Hint& hint) { return hint.weight == 0; });
  return [middle, hints](const Places& places) {
    ArrayXf sum = middle(places);
    for (const Hint& hint : hints) sum += hint.weight * hint.shape(places);
    return sum;
  };
}

}  // namespace inspan

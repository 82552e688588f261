#include "tuning/search/front_gain.h"

#include <array>

namespace inspan {

FrontGain::FrontGain(const Eigen::ArrayXXf& front, const Eigen::ArrayXf& worst, Random& random) {
  constexpr Eigen::Index rays = 32;
  // The ends of the stretches of a ray past the front.
  constexpr std::array ends{0.0F, 0.1F, 0.3F, 0.7F, 1.5F};
  const Eigen::Index objectives = front.cols();
  const auto power = static_cast<float>(objectives);
  const Eigen::ArrayXXf leads = (-front).rowwise() + worst.transpose();
  spots_.resize(rays * (std::ssize(ends) - 1), objectives);
  volumes_.resize(spots_.rows());
  for (Eigen::Index ray = 0, spot = 0; ray < rays; ++ray) {
    Eigen::ArrayXf direction(objectives);
    for (float& part : direction) part = static_cast<float>(std::abs(random.normal())) + 1e-6F;
    if (objectives == 2) {
      const double angle = (static_cast<double>(ray) + random.uniform()) / rays * std::acos(0.0);
      direction << static_cast<float>(std::cos(angle)) + 1e-6F,
          static_cast<float>(std::sin(angle)) + 1e-6F;
    }
    direction.matrix().normalize();
    const float reach =
        std::max((leads.rowwise() / direction.transpose()).rowwise().minCoeff().maxCoeff(), 0.0F);
    for (std::size_t i = 1; i < ends.size(); ++i, ++spot) {
      spots_.row(spot) = worst - ((reach + ((ends[i - 1] + ends[i]) / 2)) * direction);
      volumes_[spot] = std::pow(reach + ends[i], power) - std::pow(reach + ends[i - 1], power);
    }
  }
  volumes_ /= volumes_.sum();
}

Eigen::ArrayXf FrontGain::of(std::span<const Prediction> losses) const {
  // With this slope, the logistic function is close to the normal distribution's.
  constexpr float slope = 1.7F;
  Eigen::ArrayXf gains(losses.front().mean.size());
  Eigen::ArrayXf odds(spots_.rows());
  for (Eigen::Index i = 0; i < gains.size(); ++i) {
    odds.setOnes();
    for (Eigen::Index objective = 0; const auto& [mean, deviation] : losses) {
      const auto behind = (mean[i] - spots_.col(objective++)) * (slope / deviation[i]);
      odds = (odds * (1 + behind.max(-20.0F).min(30.0F).exp())).min(1e24F);
    }
    gains[i] = std::log((volumes_ / odds).sum());
  }
  return gains;
}

}  // namespace inspan

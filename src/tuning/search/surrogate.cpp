#include "tuning/search/surrogate.h"

namespace inspan {

Surrogate::Surrogate(const History& history, const Coordinates& coordinates,
                     const Evidence& evidence, Trend trend)
    : trend_(std::move(trend)),
      known_(coordinates.of_trials(history, evidence.trials)),
      residuals_(evidence.targets - trend_at(known_).cast<double>().matrix()),
      process_(fit_kernel(known_, residuals_, coordinates.unordered()), known_, residuals_) {}

Eigen::ArrayXf Surrogate::trend_at(const Places& places) const {
  return trend_ ? trend_(places) : Eigen::ArrayXf::Zero(places.rows());
}

Prediction Surrogate::predict(const Places& places) const {
  Prediction prediction = process_.predict(places);
  prediction.mean += trend_at(places);
  return prediction;
}

Eigen::ArrayXf Surrogate::mean_at(const Places& places) const {
  return process_.mean_at(places) + trend_at(places);
}

void Surrogate::assume(const Places& places, float floor) {
  if (places.rows() == 0) return;
  Places all(known_.rows() + places.rows(), known_.cols());
  all << known_, places;
  Eigen::VectorXd believed(all.rows());
  believed << residuals_, (mean_at(places).max(floor) - trend_at(places)).cast<double>();
  process_ = GaussianProcess(process_.kernel(), std::move(all), believed);
}

}  // namespace inspan

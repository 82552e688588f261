#pragma once

#include <functional>

#include "tuning/search/evidence.h"
#include "tuning/search/gaussian_process.h"

namespace inspan {

// What a quantity is expected to be at each place before any result is known.
using Trend = std::function<Eigen::ArrayXf(const Places&)>;

// A model of one quantity: a trend, and a Gaussian process for what the results add to it.
class Surrogate {
 public:
  // There has to be some evidence. `trend` may be empty.
  Surrogate(const History& history, const Coordinates& coordinates, const Evidence& evidence,
            Trend trend = {});

  const Places& known() const { return known_; }
  float noise() const { return static_cast<float>(process_.kernel().noise); }
  Prediction predict(const Places& places) const;
  Eigen::ArrayXf mean_at(const Places& places) const;
  // Takes the results at `places` to be as predicted, but no lower than `floor`. That leaves
  // nothing to learn next to them.
  void assume(const Places& places, float floor);

 private:
  Eigen::ArrayXf trend_at(const Places& places) const;

  Trend trend_;
  Places known_;
  Eigen::VectorXd residuals_;
  GaussianProcess process_;
};

}  // namespace inspan

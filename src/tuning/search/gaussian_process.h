#pragma once

#include <functional>
#include <vector>

#include <Eigen/Core>

#include "tuning/search/coordinates.h"

namespace inspan {

// A Matern 5/2 kernel with a length scale for each parameter, plus a term for each parameter by
// itself. By those, what a value does in one corner of the space is expected of it in the others.
struct Kernel {
  std::vector<bool> unordered;
  Eigen::VectorXf relevance;  // the inverse squares of the length scales
  double signal = 1;          // these three are variances
  double additive = 0;
  double noise = 0;

  // A row for each of `a`, and a column for each of `b`. Without the noise.
  Eigen::MatrixXf between(const Places& a, const Places& b) const;
};

// For so many results in their order, of which those that tie share one.
Eigen::VectorXd normal_quantiles(Eigen::Index count,
                                 const std::function<bool(Eigen::Index, Eigen::Index)>& tie);
// The normal quantiles of the ranks, so that neither the metric's scale nor a diverged run matters.
Eigen::VectorXd rank_targets(const History& history, std::span<const std::size_t> best_first);

// What is expected before any result is known.
Kernel usual_kernel(std::vector<bool> unordered);

// The most probable kernel for targets of about unit variance, under log-normal priors. Its cost
// grows with the cube of their number.
Kernel fit_kernel(const Places& places, const Eigen::VectorXd& targets,
                  std::vector<bool> unordered);

struct Prediction {
  Eigen::ArrayXf mean;
  Eigen::ArrayXf deviation;  // of the function, without the noise
};

// Regression around a constant mean, which it estimates too.
class GaussianProcess {
 public:
  GaussianProcess() = default;
  GaussianProcess(Kernel kernel, Places places, const Eigen::VectorXd& targets);

  const Kernel& kernel() const { return kernel_; }
  Prediction predict(const Places& places) const;
  Eigen::ArrayXf mean_at(const Places& places) const;
  // Turns columns with a value for each known place into ones whose noise is independent and of
  // unit variance, and takes their constant part out.
  Eigen::MatrixXf whiten(const Eigen::MatrixXf& columns) const;

 private:
  Kernel kernel_;
  Places places_;
  float mean_ = 0;
  Eigen::VectorXf weights_;
  Eigen::MatrixXf whitener_;  // the inverse of the covariance's Cholesky factor
};

}  // namespace inspan

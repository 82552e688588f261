#include "tuning/search/gaussian_process.h"

#include <cmath>
#include <numbers>

#include <Eigen/Cholesky>
#include <unsupported/Eigen/SpecialFunctions>

namespace inspan {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXf;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::MatrixXf;
using Eigen::VectorXd;

// Above the rounding error of the kernel, which is computed in single precision.
constexpr double least_noise = 1e-4;

// Adds one parameter's squared distances from `to`.
template <typename Out, typename From>
void add_distances(Out&& out, const From& from, float to, bool unordered, float weight) {
  if (unordered) {
    // Two choices are at least a cell apart, so this is 0 or 1 without a branch.
    out += weight * ((from - to).abs() * 1e6F).min(1.0F);
  } else {
    out += weight * (from - to).square();
  }
}

// The floor keeps exp away from subnormal numbers, which are slow.
template <typename Squares>
auto scaled_distance(const Squares& squares) {
  return (5 * squares).sqrt().min(25.0F).eval();
}

struct Solution {
  MatrixXd whitener;
  double mean = 0;
  VectorXd weights;
};

// Reads only the lower triangle of `covariance`.
Solution solve(const MatrixXd& covariance, const VectorXd& targets) {
  const Index n = targets.size();
  Eigen::LLT<MatrixXd> factor(covariance);
  for (double jitter = least_noise; factor.info() != Eigen::Success; jitter *= 10) {
    factor.compute(covariance + jitter * MatrixXd::Identity(n, n));
  }
  Solution solution{.whitener = MatrixXd::Identity(n, n)};
  // By blocks of columns, to skip the zeros above them.
  for (Index at = 0; at < n; at += 16) {
    const auto corner = factor.matrixLLT().bottomRightCorner(n - at, n - at);
    corner.triangularView<Eigen::Lower>().solveInPlace(
        solution.whitener.block(at, at, n - at, std::min<Index>(16, n - at)));
  }
  // Generalised least squares, so that a cluster of good trials does not make all else look good.
  const VectorXd ones = solution.whitener.rowwise().sum();
  const VectorXd whitened = solution.whitener * targets;
  solution.mean = ones.dot(whitened) / ones.squaredNorm();
  solution.weights = solution.whitener.transpose() * (whitened - solution.mean * ones);
  return solution;
}

// The gradient of the log likelihood by the logarithms of the length scales, signal and noise.
class Likelihood {
 public:
  Likelihood(const Places& places, const VectorXd& targets, const std::vector<bool>& unordered)
      : targets_(targets),
        n_(places.rows()),
        distances_(MatrixXf::Zero(n_ * (n_ - 1) / 2, places.cols())) {
    for (Index p = 0; p < places.cols(); ++p) {
      for_each_column([&](Index i, Index start, Index size) {
        add_distances(distances_.col(p).segment(start, size).array(),
                      places.col(p).tail(size).array(), places(i, p), unordered[p], 1);
      });
    }
  }

  ArrayXd gradient(const Kernel& kernel) const {
    const ArrayXf r = scaled_distance((distances_ * kernel.relevance).array());
    const ArrayXf decay = static_cast<float>(kernel.signal) * (-r).exp();
    const ArrayXf pairs = (1 + r + r.square() / 3) * decay;
    MatrixXd covariance = MatrixXd::Identity(n_, n_) * (kernel.signal + kernel.noise);
    for_each_column([&](Index i, Index start, Index size) {
      covariance.col(i).tail(size) = pairs.segment(start, size).cast<double>();
    });

    const Solution solution = solve(covariance, targets_);
    MatrixXd misfit = solution.weights * solution.weights.transpose();
    misfit.selfadjointView<Eigen::Lower>().rankUpdate(solution.whitener.transpose(), -1);
    ArrayXf pulls(pairs.size());
    for_each_column([&](Index i, Index start, Index size) {
      pulls.segment(start, size) = misfit.col(i).tail(size).cast<float>();
    });

    const Eigen::VectorXf slopes = pulls * (5.0F / 3) * (1 + r) * decay;
    ArrayXd gradient(distances_.cols() + 2);
    gradient << (distances_.transpose() * slopes).cwiseProduct(kernel.relevance).cast<double>(),
        (pulls * pairs).sum() + (kernel.signal * misfit.trace() / 2),
        kernel.noise * misfit.trace() / 2;
    return gradient;
  }

 private:
  // The pairs are stored as the columns of a lower triangle, without its diagonal.
  template <typename Visit>
  void for_each_column(Visit visit) const {
    for (Index i = 0, start = 0; i + 1 < n_; start += n_ - ++i) visit(i, start, n_ - i - 1);
  }

  const VectorXd& targets_;
  Index n_;
  MatrixXf distances_;  // a row a pair, and a column a parameter
};

}  // namespace

MatrixXf Kernel::between(const Places& a, const Places& b) const {
  Eigen::ArrayXXf squares = Eigen::ArrayXXf::Zero(a.rows(), b.rows());
  for (Index j = 0; j < b.rows(); ++j) {
    for (Index p = 0; p < a.cols(); ++p) {
      add_distances(squares.col(j), a.col(p).array(), b(j, p), unordered[p], relevance[p]);
    }
  }
  const auto r = scaled_distance(squares);
  return static_cast<float>(signal) * (1 + r + r.square() / 3) * (-r).exp();
}

VectorXd rank_targets(const History& history, std::span<const std::size_t> best_first) {
  const auto outcomes = history.outcomes();
  const Index n = std::ssize(best_first);
  ArrayXd shares(n);
  for (Index from = 0, to = 1; from < n; from = to++) {
    while (to < n && outcomes[best_first[to]].ties_with(outcomes[best_first[from]])) ++to;
    shares.segment(from, to - from) = static_cast<double>(from + to) / static_cast<double>(2 * n);
  }
  return shares.ndtri();
}

Kernel fit_kernel(const Places& places, const VectorXd& targets, std::vector<bool> unordered) {
  const Index d = places.cols();
  // Longer in more dimensions, where points are further apart (Hvarfner et al., 2024).
  const double length = std::log(0.3 * std::sqrt(static_cast<double>(d)));
  ArrayXd centre(d + 2);
  ArrayXd spread(d + 2);
  centre << ArrayXd::Constant(d, length), std::numbers::ln2, std::log(0.02);
  spread << ArrayXd::Constant(d, 0.8), 1, 1.5;
  for (Index p = 0; p < d; ++p) centre[p] += unordered[p] ? std::log(2.5) : 0;

  const Likelihood likelihood(places, targets, unordered);
  Kernel kernel{.unordered = std::move(unordered)};
  const auto adopt = [&](const ArrayXd& logs) {
    kernel.relevance = (-2 * logs.head(d)).exp().cast<float>();
    kernel.signal = std::exp(logs[d]);
    kernel.noise = std::exp(logs[d + 1]) + least_noise;
  };
  // Resilient backpropagation: it needs no line search, so the cost is known beforehand.
  ArrayXd logs = centre;
  ArrayXd steps = ArrayXd::Constant(d + 2, 0.4);
  ArrayXd last_signs = ArrayXd::Zero(d + 2);
  for (int round = 0; round < 10; ++round) {
    adopt(logs);
    const ArrayXd signs = (likelihood.gradient(kernel) - (logs - centre) / spread.square()).sign();
    steps = (signs * last_signs < 0).select(steps * 0.5, (steps * 1.2).min(0.7));
    logs += signs * steps;
    last_signs = signs;
  }
  adopt(logs);
  return kernel;
}

GaussianProcess::GaussianProcess(Kernel kernel, Places places, const VectorXd& targets)
    : kernel_(std::move(kernel)), places_(std::move(places)) {
  MatrixXd covariance = kernel_.between(places_, places_).cast<double>();
  covariance.diagonal().array() += kernel_.noise;
  const Solution solution = solve(covariance, targets);
  mean_ = static_cast<float>(solution.mean);
  weights_ = solution.weights.cast<float>();
  whitener_ = solution.whitener.cast<float>();
}

Prediction GaussianProcess::predict(const Places& places) const {
  const MatrixXf covariance = kernel_.between(places_, places);
  const MatrixXf whitened = whitener_.triangularView<Eigen::Lower>() * covariance;
  const ArrayXf variance =
      static_cast<float>(kernel_.signal) - whitened.colwise().squaredNorm().array();
  return {.mean = (covariance.transpose() * weights_).array() + mean_,
          .deviation = variance.max(1e-6F).sqrt()};
}

}  // namespace inspan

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

// A parameter's own term falls off over the same part of its range, however many others there are.
float sharpness(Index parameters) {
  return 0.4F * static_cast<float>(parameters);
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

// The gradient of the log likelihood by the logarithms of the length scales and the variances.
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
    const Index d = distances_.cols();
    const float each = static_cast<float>(kernel.additive) / static_cast<float>(d);
    const auto alone = [&](Index p) {
      return 1 / (1 + (sharpness(d) * kernel.relevance[p] * distances_.col(p).array()));
    };
    ArrayXf singles = ArrayXf::Zero(pairs.size());
    for (Index p = 0; p < d; ++p) singles += each * alone(p);
    MatrixXd covariance =
        MatrixXd::Identity(n_, n_) * (kernel.signal + kernel.additive + kernel.noise);
    for_each_column([&](Index i, Index start, Index size) {
      covariance.col(i).tail(size) = (pairs + singles).segment(start, size).cast<double>();
    });

    const Solution solution = solve(covariance, targets_);
    MatrixXd misfit = solution.weights * solution.weights.transpose();
    misfit.selfadjointView<Eigen::Lower>().rankUpdate(solution.whitener.transpose(), -1);
    ArrayXf pulls(pairs.size());
    for_each_column([&](Index i, Index start, Index size) {
      pulls.segment(start, size) = misfit.col(i).tail(size).cast<float>();
    });

    const Eigen::VectorXf slopes = pulls * (5.0F / 3) * (1 + r) * decay;
    ArrayXd gradient(d + 3);
    gradient << (distances_.transpose() * slopes).cwiseProduct(kernel.relevance).cast<double>(),
        (pulls * pairs).sum() + (kernel.signal * misfit.trace() / 2),
        (pulls * singles).sum() + (kernel.additive * misfit.trace() / 2),
        kernel.noise * misfit.trace() / 2;
    for (Index p = 0; p < d; ++p)
      gradient[p] += 2 * each * (pulls * alone(p) * (1 - alone(p))).sum();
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

// The logarithms of the length scales, and of the three variances.
ArrayXd usual_logs(const std::vector<bool>& unordered) {
  const Index d = std::ssize(unordered);
  // Longer in more dimensions, where points are further apart (Hvarfner et al., 2024).
  const double length = 0.23 * std::sqrt(static_cast<double>(d));
  ArrayXd values(d + 3);
  // Targets have a variance of 1, but only of those places that a search has thought worth trying.
  values << ArrayXd::Constant(d, length), 3.5, 2, 0.07;
  for (Index p = 0; p < d; ++p) values[p] *= unordered[p] ? 3.7 : 1;
  return values.log();
}

void adopt_logs(const ArrayXd& logs, Kernel& kernel) {
  const Index d = logs.size() - 3;
  kernel.relevance = (-2 * logs.head(d)).exp().cast<float>();
  kernel.signal = std::exp(logs[d]);
  kernel.additive = std::exp(logs[d + 1]);
  kernel.noise = std::exp(logs[d + 2]) + least_noise;
}

}  // namespace

MatrixXf Kernel::between(const Places& a, const Places& b) const {
  MatrixXf covariance(a.rows(), b.rows());
  const float each = static_cast<float>(additive) / static_cast<float>(a.cols());
  ArrayXf squares(a.rows());
  ArrayXf singles(a.rows());
  ArrayXf own(a.rows());
  for (Index j = 0; j < b.rows(); ++j) {
    squares.setZero();
    singles.setZero();
    for (Index p = 0; p < a.cols(); ++p) {
      own.setZero();
      add_distances(own, a.col(p).array(), b(j, p), unordered[p], relevance[p]);
      squares += own;
      singles += each / (1 + (sharpness(a.cols()) * own));
    }
    const auto r = scaled_distance(squares);
    covariance.col(j) =
        (static_cast<float>(signal) * (1 + r + r.square() / 3) * (-r).exp()) + singles;
  }
  return covariance;
}

VectorXd normal_quantiles(Index count, const std::function<bool(Index, Index)>& tie) {
  ArrayXd shares(count);
  for (Index from = 0, to = 1; from < count; from = to++) {
    while (to < count && tie(to, from)) ++to;
    shares.segment(from, to - from) =
        static_cast<double>(from + to) / static_cast<double>(2 * count);
  }
  return shares.ndtri();
}

VectorXd rank_targets(const History& history, std::span<const std::size_t> best_first) {
  const auto outcomes = history.outcomes();
  return normal_quantiles(std::ssize(best_first), [&](Index a, Index b) {
    return outcomes[best_first[a]].ties_with(outcomes[best_first[b]]);
  });
}

Kernel usual_kernel(std::vector<bool> unordered) {
  Kernel kernel{.unordered = std::move(unordered)};
  adopt_logs(usual_logs(kernel.unordered), kernel);
  return kernel;
}

Kernel fit_kernel(const Places& places, const VectorXd& targets, std::vector<bool> unordered) {
  const Index d = places.cols();
  ArrayXd centre = usual_logs(unordered);
  ArrayXd spread(d + 3);
  spread << ArrayXd::Constant(d, 0.8), 1, 1, 1;

  const Likelihood likelihood(places, targets, unordered);
  Kernel kernel{.unordered = std::move(unordered)};
  // Resilient backpropagation: it needs no line search, so the cost is known beforehand.
  ArrayXd logs = centre;
  ArrayXd steps = ArrayXd::Constant(d + 3, 0.4);
  ArrayXd last_signs = ArrayXd::Zero(d + 3);
  for (int round = 0; round < 10; ++round) {
    adopt_logs(logs, kernel);
    const ArrayXd signs = (likelihood.gradient(kernel) - (logs - centre) / spread.square()).sign();
    steps = (signs * last_signs < 0).select(steps * 0.5, (steps * 1.2).min(0.7));
    logs += signs * steps;
    last_signs = signs;
  }
  adopt_logs(logs, kernel);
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
  const ArrayXf variance = static_cast<float>(kernel_.signal + kernel_.additive) -
                           whitened.colwise().squaredNorm().array();
  return {.mean = (covariance.transpose() * weights_).array() + mean_,
          .deviation = variance.max(1e-6F).sqrt()};
}

ArrayXf GaussianProcess::mean_at(const Places& places) const {
  return (kernel_.between(places_, places).transpose() * weights_).array() + mean_;
}

MatrixXf GaussianProcess::whiten(const MatrixXf& columns) const {
  const Eigen::VectorXf ones = whitener_.rowwise().sum().normalized();
  const MatrixXf whitened = whitener_.lazyProduct(columns);
  return whitened - ones.lazyProduct((ones.transpose() * whitened).eval());
}

}  // namespace inspan

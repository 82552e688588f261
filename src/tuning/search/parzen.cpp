#include "tuning/search/parzen.h"

#include <algorithm>
#include <array>
#include <numeric>

#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>

namespace inspan {
namespace {

// One entry a kernel, so that all arithmetic is vectorised across kernels.
using Row = Eigen::ArrayXf;
using RowView = Eigen::Map<const Row>;

constexpr std::size_t finest_division = 100;
constexpr float inverse_root_two = std::numbers::sqrt2_v<float> / 2;

RowView view(const std::vector<float>& values) {
  return {values.data(), static_cast<Eigen::Index>(values.size())};
}

// A kernel is as wide as the larger gap to its neighbours, but no narrower than a bin. Only the
// lowest and highest centre of a bin can have a wider gap, which spares us sorting them.
std::vector<float> widths_for(const std::vector<float>& centres) {
  const std::size_t bin_count = std::min(finest_division, centres.size() + 2);
  struct Bin {
    int lowest = -1;
    int highest = -1;
  };
  std::array<Bin, finest_division> bins{};
  for (int i = 0; std::cmp_less(i, centres.size()); ++i) {
    const auto position = static_cast<std::size_t>(centres[i] * static_cast<float>(bin_count));
    Bin& bin = bins[std::min(position, bin_count - 1)];
    if (bin.lowest < 0 || centres[i] < centres[bin.lowest]) bin.lowest = i;
    if (bin.highest < 0 || centres[i] >= centres[bin.highest]) bin.highest = i;
  }
  std::vector<float> widths(centres.size(), 1.0F / static_cast<float>(bin_count));
  int previous = -1;
  for (const Bin& bin : bins) {
    if (bin.lowest < 0) continue;
    if (previous >= 0) {
      const float gap = centres[bin.lowest] - centres[previous];
      for (const int i : {previous, bin.lowest}) widths[i] = std::max(widths[i], gap);
    }
    previous = bin.highest;
  }
  if (centres.size() == 1) widths[0] = std::max(centres[0], 1 - centres[0]);
  return widths;
}

// Twice the mass that each Gaussian has between two positions.
auto mass_between(float from, float to, const RowView& centres, const Row& sharpness) {
  return ((to - centres) * sharpness).erf() - ((from - centres) * sharpness).erf();
}

}  // namespace

ParzenEstimator::ParzenEstimator(const History& history, std::span<const std::size_t> trials,
                                 std::vector<float> weights)
    : space_(history.space()), weights_(std::move(weights)), kernels_(space_.size()) {
  weights_.push_back(1);
  const float total = std::reduce(weights_.begin(), weights_.end());
  for (float& weight : weights_) weight /= total;

  for (std::size_t p = 0; p < space_.size(); ++p) {
    auto& [centres, widths] = kernels_[p];
    const auto units = history.units(p);
    centres.reserve(trials.size() + 1);
    for (const std::size_t trial : trials) centres.push_back(std::clamp(units[trial], 0.0F, 1.0F));
    if (space_[p].kind == Parameter::Kind::choice) {
      const auto count = static_cast<float>(space_[p].choices.size());
      for (float& centre : centres) centre = std::floor(centre * count);
      centres.push_back(-1);
    } else {
      widths = widths_for(centres);
      centres.push_back(0.5);
      widths.push_back(1);
    }
  }
}

double ParzenEstimator::other_choice_chance(const Parameter& parameter) const {
  return 1.0 / static_cast<double>(weights_.size() + parameter.choices.size());
}

Point ParzenEstimator::sample(Random& random) const {
  std::size_t kernel = 0;
  for (double left = random.uniform(); kernel + 1 < weights_.size(); ++kernel) {
    left -= weights_[kernel];
    if (left < 0) break;
  }
  Point point;
  for (std::size_t p = 0; p < space_.size(); ++p) {
    const Parameter& parameter = space_[p];
    const float centre = kernels_[p].centres[kernel];
    if (parameter.kind == Parameter::Kind::choice) {
      const std::size_t count = parameter.choices.size();
      const double spread = other_choice_chance(parameter) * static_cast<double>(count);
      const bool stays = centre >= 0 && random.uniform() >= spread;
      point.push_back(stays ? centre : static_cast<double>(random.below(count)));
      continue;
    }
    double unit = -1;
    while (unit < 0 || unit > 1) unit = centre + (kernels_[p].widths[kernel] * random.normal());
    point.push_back(parameter.from_unit(unit));
  }
  return point;
}

std::vector<float> ParzenEstimator::log_density(std::span<const Point> points) const {
  const auto size = static_cast<Eigen::Index>(weights_.size());
  // A column for each point: its log density under each kernel, and the part that all share.
  Eigen::ArrayXXf terms = Eigen::ArrayXXf::Zero(size, std::ssize(points));
  Row shared = view(weights_).log();
  Row term(size);

  for (std::size_t p = 0; p < space_.size(); ++p) {
    const Parameter& parameter = space_[p];
    const RowView centres = view(kernels_[p].centres);
    Row sharpness;
    if (parameter.kind != Parameter::Kind::choice) {
      sharpness = inverse_root_two / view(kernels_[p].widths);
      shared += (sharpness / mass_between(0, 1, centres, sharpness)).log();
    }
    const auto compute_term = [&](double value) {
      if (parameter.kind == Parameter::Kind::choice) {
        const auto count = static_cast<double>(parameter.choices.size());
        const double other = other_choice_chance(parameter);
        const auto own = static_cast<float>(std::log(1 - (other * (count - 1))));
        term = (centres == static_cast<float>(value))
                   .select(own, Row::Constant(size, static_cast<float>(std::log(other))));
        term[size - 1] = static_cast<float>(-std::log(count));
        return;
      }
      const auto [from, to] = parameter.unit_cell(value);
      if (to - from < 0.5 / finest_division) {
        // Across so narrow a cell, any kernel's mean is close to its value in the middle.
        term = -((static_cast<float>(parameter.to_unit(value)) - centres) * sharpness).square();
        return;
      }
      const auto per_width = static_cast<float>(0.5 / std::numbers::inv_sqrtpi / (to - from));
      term = mass_between(static_cast<float>(from), static_cast<float>(to), centres, sharpness);
      term = (term * per_width / sharpness).max(1e-30F).log();
    };

    // Points often share a discrete value, and then share its term.
    std::vector<std::size_t> order(points.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t i) { return points[i][p]; });
    for (std::size_t n = 0; n < order.size(); ++n) {
      const double value = points[order[n]][p];
      if (n == 0 || value != points[order[n - 1]][p]) compute_term(value);
      terms.col(static_cast<Eigen::Index>(order[n])) += term;
    }
  }

  std::vector<float> densities;
  for (auto column : terms.colwise()) {
    column += shared;
    const float peak = column.maxCoeff();
    // The floor keeps exp away from subnormal numbers, which are slow.
    densities.push_back(peak + std::log((column - peak).max(-60.0F).exp().sum()));
  }
  return densities;
}

}  // namespace inspan

#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tuning/search/history.h"
#include "tuning/search/random.h"

namespace inspan {

// A density over a space: a mixture of one kernel around each of some trials, and one wide prior.
// A kernel is a product over the parameters, so the mixture keeps which values go together.
class ParzenEstimator {
 public:
  // `trials` are places in `history`, which must outlive this. The prior weighs 1.
  ParzenEstimator(const History& history, std::span<const std::size_t> trials,
                  std::vector<float> weights);

  Point sample(Random& random) const;
  std::vector<float> log_density(std::span<const Point> points) const;

 private:
  // One parameter's part of each kernel, the prior last: a Gaussian cut off at the ends of the unit
  // interval, or for a choice its index.
  struct Kernels {
    std::vector<float> centres;
    std::vector<float> widths;
  };

  // The chance that a kernel gives to each choice but its own.
  double other_choice_chance(const Parameter& parameter) const;

  const Space& space_;
  std::vector<float> weights_;
  std::vector<Kernels> kernels_;
};

}  // namespace inspan

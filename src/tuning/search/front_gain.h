#pragma once

#include <vector>

#include "tuning/search/gaussian_process.h"

namespace inspan {

// How much a trial is expected to add to the volume that a Pareto front dominates. That is the sum,
// over spots which the front does not dominate, of the chance that the trial does. The spots lie on
// rays from behind the front, so the cost hardly grows with the number of objectives.
class FrontGain {
 public:
  // A row for each trial of the front, and a column for each objective. `worst` is past them all.
  FrontGain(const Eigen::ArrayXXf& front, const Eigen::ArrayXf& worst, Random& random);

  // From one prediction for each objective. On a log scale.
  Eigen::ArrayXf of(std::span<const Prediction> losses) const;

 private:
  Eigen::ArrayXXf spots_;
  Eigen::ArrayXf volumes_;
};

}  // namespace inspan

#pragma once

#include <optional>
#include <vector>

#include "tuning/search/gaussian_process.h"

namespace inspan {

// How much a trial at some place is worth: the improvement that it is expected to bring, times the
// chance that it does not fail.
class Acquisition {
 public:
  // `history` needs some results. Of a long one, it models a part of bounded size.
  Acquisition(const History& history, const Coordinates& coordinates);

  // The places of the best results, best first.
  const Places& leaders() const { return leaders_; }
  // On a log scale.
  Eigen::ArrayXf score(const Places& places) const;

 private:
  bool shuns_noise_;
  GaussianProcess loss_;
  std::optional<GaussianProcess> success_;  // absent while nothing has failed
  Places leaders_;
  float to_beat_ = 0;
};

}  // namespace inspan

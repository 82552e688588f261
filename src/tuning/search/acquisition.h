#pragma once

#include <optional>
#include <vector>

#include "tuning/search/front_gain.h"
#include "tuning/search/trend.h"

namespace inspan {

// How much a trial at some place is worth: the improvement that it is expected to bring, times the
// chance that it neither fails nor breaks a constraint. Under a time budget, its cost divides that.
class Acquisition {
 public:
  // `history` needs some results.
  Acquisition(const History& history, const Coordinates& coordinates, const Advice& advice,
              Random& random);

  // The places of the best results, and of earlier studies' best.
  const Places& leaders() const { return leaders_; }
  // On a log scale.
  Eigen::ArrayXf score(const Places& places) const;

 private:
  void aim_at_best(const Places& feasible, const Places& unknown, bool prunes);
  void aim_at_front(const Places& feasible, const Places& unknown, Random& random);
  Eigen::ArrayXf improvement(const Places& places) const;

  bool shuns_noise_;
  float boldness_;  // a factor on the deviation
  float thrift_;    // the power of the cost
  std::vector<Surrogate> losses_;
  std::optional<Surrogate> failure_;
  std::vector<Surrogate> excesses_;
  std::optional<Surrogate> cost_;
  Places leaders_;
  float to_beat_ = 0;
  std::optional<FrontGain> front_gain_;
};

}  // namespace inspan

#pragma once

#include <cstddef>
#include <vector>

#include <Eigen/Core>

#include "tuning/search/history.h"
#include "tuning/search/random.h"

namespace inspan {

// One place a row, and one parameter a column.
using Places = Eigen::MatrixXf;
using Place = Eigen::RowVectorXf;

// A space as the unit cube, in which nearness can be measured. Choices that are all numbers, such
// as batch sizes, are put in their order.
class Coordinates {
 public:
  explicit Coordinates(const Space& space);

  // For each parameter, whether its values are only equal or different.
  const std::vector<bool>& unordered() const { return unordered_; }

  Places of_trials(const History& history, std::span<const std::size_t> trials) const;
  Point point_at(const Place& place) const;

  // The closest place that a trial can have.
  Place nearest_to(Place place) const;
  Place draw(Random& random) const;
  // Changes one parameter or more, the numeric ones by about `scale`.
  Place mutate(Place place, double scale, Random& random) const;

 private:
  float snap(std::size_t parameter, double unit) const;
  float move(std::size_t parameter, float from, double scale, Random& random) const;

  const Space& space_;
  std::vector<bool> unordered_;
  std::vector<std::vector<std::size_t>> choice_orders_;  // indices, by place on the axis
};

}  // namespace inspan

#pragma once

#include <vector>

#include <Eigen/Core>

#include "tuning/search/history.h"

// What the trials say about one quantity, in the form that a model learns from.
namespace inspan {

// Some trials, best first in one quantity, with values of about unit variance for it.
struct Evidence {
  std::vector<std::size_t> trials;
  Eigen::VectorXd targets;
};

// Of a long history, these take a part of bounded size. `objective` counts from 0.
Evidence evidence_on_loss(const History& history, std::size_t objective);
// Targets above 0 break the constraint.
Evidence evidence_on_excess(const History& history, std::size_t constraint);
// Targets are 1 for a failure and -1 for a result. It is empty while nothing has failed.
Evidence evidence_on_failure(const History& history);
// Targets are the logarithms of the seconds for one report, as they are.
Evidence evidence_on_cost(const History& history);

// The first half of `most`, and an even spread of the rest.
std::vector<std::size_t> thin_out(const std::vector<std::size_t>& trials, std::size_t most);
// Where a parameter has so many values, a trial can lie as good as on top of another, and then
// only draws the noise again.
bool allows_near_repeats(const Space& space);

}  // namespace inspan

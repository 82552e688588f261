#pragma once

#include "tuning/search/advice.h"
#include "tuning/search/surrogate.h"

// What is expected of a space before its own trials have spoken.
namespace inspan {

struct EarlierModel {
  History history;
  std::vector<Surrogate> losses;  // one for each objective that it has values of, or none
};

// People choose a range so that the best is inside it, and name a configuration because it has
// worked. An earlier study counts for as much as the evidence bears it out.
Trend trend_of_loss(const History& history, const Coordinates& coordinates, const Advice& advice,
                    const Evidence& evidence, std::size_t objective);

}  // namespace inspan

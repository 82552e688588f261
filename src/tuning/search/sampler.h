#pragma once

#include <optional>
#include <string_view>

#include "tuning/search/advice.h"
#include "tuning/search/random.h"

namespace inspan {

// How a search chooses its next configuration. It is a plain value with no state of its own.
struct Sampler {
  using Method = std::optional<Point> (*)(const History& history, const Advice& advice,
                                          Random& random);

  Method method = nullptr;
  // It learns from these as from the study's own trials.
  std::vector<Observation> earlier;
  // A quicker one for when others wait for the choice, if the user has not named the method.
  Method in_a_hurry = nullptr;
  Advice advice;

  // A point that has not been tried, or nothing when the space is exhausted.
  std::optional<Point> propose(const History& history, Random& random) const;
};

// The methods, one a file.
std::optional<Point> sample_random(const History& history, const Advice& advice, Random& random);
std::optional<Point> sample_grid(const History& history, const Advice& advice, Random& random);
std::optional<Point> sample_tpe(const History& history, const Advice& advice, Random& random);
std::optional<Point> sample_gp(const History& history, const Advice& advice, Random& random);
std::optional<Point> sample_auto(const History& history, const Advice& advice, Random& random);

// By the name that `--sampler` takes. Throws a UsageError if there is none, or if it cannot search
// this space.
Sampler choose_sampler(std::string_view name, const Space& space);

}  // namespace inspan

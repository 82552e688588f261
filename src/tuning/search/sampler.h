#pragma once

#include <optional>
#include <string_view>

#include "tuning/search/history.h"
#include "tuning/search/random.h"

namespace inspan {

// A result from outside the study, such as one of an earlier search.
struct Observation {
  Settings settings;
  Outcome outcome;
};

// How a search chooses its next configuration. It is a plain value with no state of its own.
struct Sampler {
  using Method = std::optional<Point> (*)(const History& history, Random& random);

  Method method = nullptr;
  // It learns from those that lie in the space, as from the study's own trials.
  std::vector<Observation> earlier;
  // A quicker one for when others wait for the choice, if the user has not named the method.
  Method in_a_hurry = nullptr;

  // A point that has not been tried, or nothing when the space is exhausted.
  std::optional<Point> propose(const History& history, Random& random) const;
};

// The methods, one a file.
std::optional<Point> sample_random(const History& history, Random& random);
std::optional<Point> sample_grid(const History& history, Random& random);
std::optional<Point> sample_tpe(const History& history, Random& random);
std::optional<Point> sample_gp(const History& history, Random& random);
std::optional<Point> sample_auto(const History& history, Random& random);

// By the name that `--sampler` takes. Throws a UsageError if there is none, or if it cannot search
// this space.
Sampler choose_sampler(std::string_view name, const Space& space);

}  // namespace inspan

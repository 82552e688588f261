#pragma once

#include <memory>
#include <optional>

#include "base/json.h"
#include "tuning/search/sampler.h"

namespace inspan {

// What the study holds on a trial's parameters. All of it is empty for a new trial.
struct StoredParameters {
  Settings settings;
  std::optional<Point> point;  // if it has all declared parameters, within their ranges
  Json fixed;                  // values by name that it must get
  Json proposal;               // values by name that it gets if they fit what it asks for
};

// The parameters that a trial starts with.
struct Configuration {
  Settings given;         // known before the start, so that they can go into its command
  Settings asked_before;  // what it asked for in a run that was interrupted
  Json fixed;
  Json proposal;
};

// The parameters of a search, and what its trials have shown about them. Trials are known by their
// place in the study. Answers depend only on the trials and the arguments.
class SearchSpace {
 public:
  SearchSpace() = default;
  SearchSpace(const SearchSpace&) = delete;
  SearchSpace& operator=(const SearchSpace&) = delete;
  virtual ~SearchSpace() = default;

  // For each trial in order, and again whenever an unfinished one may have changed.
  virtual void observe(std::size_t trial, const StoredParameters& stored,
                       const Outcome& outcome) = 0;
  // For a new or a waiting trial. Absent if the space is exhausted, or a fixed value is outside it.
  virtual std::optional<Configuration> configure(std::size_t trial, const StoredParameters& stored,
                                                 const Sampler& sampler, Random& random) const = 0;
  // Values by name, when a running trial asks for a parameter that its proposal does not cover.
  virtual Json propose(std::size_t trial, const Parameter& asked, const Sampler& sampler,
                       Random& random) const = 0;
};

// With nothing declared the space is open: its trials name their parameters as they run.
std::unique_ptr<SearchSpace> make_search_space(Space declared);

}  // namespace inspan

#pragma once

#include <optional>
#include <span>

#include "base/json.h"
#include "search/sampler.h"

// Sampling for an objective that names its parameters only as it runs, and perhaps other ones each
// time. Proposals are values by name.
namespace inspan {

struct Observation {
  std::span<const Setting> settings;
  const Json* planned = nullptr;  // what it will get for the parameters that it has yet to ask for
  const Outcome* outcome = nullptr;
};

// For the parameters that all complete trials have in common, so none at first. Absent if those
// are all there are, and their every configuration has been tried.
std::optional<Json> propose_shared(std::span<const Observation> trials, Sampler sampler,
                                   Random& random);

// For a parameter that only some trials have, and for those that always come with it. It learns
// from those trials alone.
Json propose_branch(const Parameter& asked, std::span<const Observation> trials, Sampler sampler,
                    Random& random);

}  // namespace inspan

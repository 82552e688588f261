#pragma once

#include <list>
#include <optional>
#include <span>
#include <vector>

#include "base/json.h"
#include "tuning/search/sampler.h"

namespace inspan {

struct UnfinishedTrial {
  std::span<const Setting> settings;
  const Json* planned = nullptr;  // what it will get for the parameters that it has yet to ask for
  const Outcome* outcome = nullptr;
};

// Sampling for an objective that names its parameters only as it runs, and perhaps other ones each
// time. Proposals are values by name. They depend only on the trials and the arguments.
class OpenSpace {
 public:
  // A trial that has finished.
  void add(Settings settings, Outcome outcome);

  // For the parameters that all complete trials have in common, so none at first. Absent if those
  // are all there are, and their every configuration has been tried.
  std::optional<Json> propose_shared(std::span<const UnfinishedTrial> unfinished, Sampler sampler,
                                     Random& random) const;

  // For a parameter that only some trials have, and for those that always come with it. It learns
  // from those trials alone.
  Json propose_branch(const Parameter& asked, std::span<const UnfinishedTrial> unfinished,
                      Sampler sampler, Random& random) const;

 private:
  struct FinishedTrial {
    Settings settings;
    Outcome outcome;
  };

  // The finished trials as seen from one branch, or from all. Each is read into it only once, and
  // again only when the branch turns out to have fewer parameters.
  struct Branch {
    std::optional<Parameter> asked;
    // What the complete trials have in common, among those with a value that `asked` allows.
    std::optional<std::vector<const Parameter*>> shared;
    bool is_partial = false;
    std::vector<const Parameter*> parameters;  // those of `history`
    History history{Space()};
    std::size_t trials_read = 0;

    // Returns whether the trial changed `shared` or `is_partial`.
    bool narrow(const FinishedTrial& trial);
    void catch_up(std::span<const FinishedTrial> trials);
    std::optional<Json> propose(std::span<const UnfinishedTrial> unfinished, Sampler sampler,
                                Random& random);
  };

  Branch& branch_of(const Parameter* asked) const;

  std::vector<FinishedTrial> finished_;
  mutable std::list<Branch> branches_;  // the last used first
};

}  // namespace inspan

#pragma once

#include <list>
#include <map>
#include <span>
#include <vector>

#include "tuning/search/search_space.h"

namespace inspan {

// The space of an objective that names its parameters only as it runs, and perhaps other ones each
// time. A trial starts with a proposal for the parameters that all complete trials have in common.
// A parameter that only some trials have is sampled when it is asked for, from those trials alone.
class OpenSpace final : public SearchSpace {
 public:
  void observe(std::size_t trial, const StoredParameters& stored, const Outcome& outcome) override;
  std::optional<Configuration> configure(std::size_t trial, const StoredParameters& stored,
                                         const Sampler& sampler, Random& random) const override;
  Json propose(std::size_t trial, const Parameter& asked, const Sampler& sampler,
               Random& random) const override;

 private:
  struct SeenTrial {
    Settings settings;
    Json proposal;
    Outcome outcome;
  };
  using Unfinished = std::map<std::size_t, SeenTrial>;

  // The finished trials as seen from one branch, or from all. Each is read into it only once, and
  // again only when the branch turns out to have fewer parameters.
  struct Branch {
    std::optional<Parameter> asked;
    // What the complete trials have in common, among those with a value that `asked` allows.
    std::optional<std::vector<const Parameter*>> shared;
    Settings first_settings;  // keeps those alive
    bool is_partial = false;
    std::vector<const Parameter*> parameters;  // those of `history`
    History history{Space()};
    std::size_t trials_read = 0;

    // Returns whether the trial changed `shared` or `is_partial`.
    bool narrow(const SeenTrial& trial);
    void catch_up(std::span<const SeenTrial> trials, const Unfinished& unfinished);
    std::optional<Json> propose(const Unfinished& unfinished, std::size_t except,
                                const Sampler& sampler, Random& random);
  };

  Branch& branch_of(const Parameter* asked) const;

  std::vector<SeenTrial> finished_;
  Unfinished unfinished_;
  mutable std::list<Branch> branches_;  // the last used first
};

}  // namespace inspan

#pragma once

#include <map>

#include "tuning/search/search_space.h"

namespace inspan {

// A space whose parameters are all known beforehand, from the command line or a sweep file.
class DeclaredSpace final : public SearchSpace {
 public:
  explicit DeclaredSpace(Space space) : history_(std::move(space)) {}

  void observe(std::size_t trial, const StoredParameters& stored, const Outcome& outcome) override;
  std::optional<Configuration> configure(std::size_t trial, const StoredParameters& stored,
                                         const Sampler& sampler, Random& random) const override;
  Json propose(std::size_t trial, const Parameter& asked, const Sampler& sampler,
               Random& random) const override;

 private:
  std::optional<Point> left_out_point() const;

  History history_;
  std::map<std::size_t, Point> points_;        // by place in the history, but for foreign trials
  std::map<std::size_t, std::size_t> places_;  // each trial's in the history
};

}  // namespace inspan

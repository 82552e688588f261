#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "tuning/search/outcome.h"
#include "tuning/search/space.h"
#include "tuning/search/standings.h"

namespace inspan {

// The trials so far, oldest first, as samplers read them.
class History {
 public:
  // With `is_partial`, trials differ in parameters outside `space`, so a point can be tried again.
  explicit History(Space space, bool is_partial = false)
      : space_(std::move(space)), units_(space_.size()), is_partial_(is_partial) {}

  // Returns the trial's place, for `update`.
  std::size_t add(const Point& point, Outcome outcome);
  // For a trial that ran in another space. Samplers learn from it as far as it fits, and may still
  // try its point. False, and nothing is added, if it has a choice that this space lacks.
  bool add_foreign(std::span<const Setting> settings, Outcome outcome);
  void update(std::size_t trial, Outcome outcome) { outcomes_[trial] = std::move(outcome); }
  // Takes back the last `add`, which was of `point`.
  void remove_last(const Point& point);

  const Space& space() const { return space_; }
  std::span<const Outcome> outcomes() const { return outcomes_; }
  // One parameter's values in all trials, on the unit interval. A foreign one may lie outside.
  std::span<const float> units(std::size_t parameter) const { return units_[parameter]; }

  std::size_t result_count() const;
  // The trials to learn from, oldest first. Past the first 1,000 they are the best, the newest and
  // an even spread of the others, so that a suggestion costs no more as a study grows.
  std::vector<std::size_t> shortlist() const;
  // The shortlist's results in the order of standings.h.
  std::vector<std::size_t> best_first(std::size_t most = SIZE_MAX,
                                      Merit merit = Merit::everything) const;

  bool has_tried(const Point& point) const { return tried_.contains(point); }
  std::size_t tried_count() const { return tried_.size(); }
  bool is_partial() const { return is_partial_; }

 private:
  Space space_;
  std::vector<Outcome> outcomes_;
  std::vector<std::vector<float>> units_;
  bool is_partial_;
  std::map<Point, std::size_t> tried_;  // and how often
};

}  // namespace inspan

#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "search/space.h"

namespace inspan {

struct Outcome {
  enum class Kind : std::uint8_t {
    running,
    complete,
    failed,
    ignored,  // tried, but it says nothing about the objective
  };
  Kind kind = Kind::running;
  double loss = 0;  // of a complete trial; lower is better, whatever the study's direction
};

// The trials so far, oldest first, as samplers read them.
class History {
 public:
  explicit History(Space space) : space_(std::move(space)), units_(space_.size()) {}

  // Returns the trial's place, for `update`.
  std::size_t add(const Point& point, Outcome outcome);
  void update(std::size_t trial, Outcome outcome) { outcomes_[trial] = outcome; }

  const Space& space() const { return space_; }
  std::span<const Outcome> outcomes() const { return outcomes_; }
  // One parameter's values in all trials, on the unit interval.
  std::span<const float> units(std::size_t parameter) const { return units_[parameter]; }

  bool has_tried(const Point& point) const { return tried_.contains(point); }
  std::size_t tried_count() const { return tried_.size(); }

 private:
  Space space_;
  std::vector<Outcome> outcomes_;
  std::vector<std::vector<float>> units_;
  std::set<Point> tried_;
};

}  // namespace inspan

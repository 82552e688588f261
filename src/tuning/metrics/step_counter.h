#pragma once

#include <cstdint>

#include "tuning/study/trial_progress.h"

namespace inspan {

// Gives each value of a metric its place on the curve: the step on its line, else the epoch, else
// a count from 0. Places never go back, so steps that start again with each epoch run on.
class StepCounter {
 public:
  // The same position twice in a row gets the same place.
  std::int64_t place(const Position& position);

 private:
  std::int64_t last_place_ = -1;
  Position last_position_;
  std::int64_t offset_ = 0;
  bool counting_ = false;  // since a fractional epoch
};

}  // namespace inspan

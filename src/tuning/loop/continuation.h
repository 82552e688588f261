#pragma once

#include <optional>
#include <span>

#include "tuning/metrics/metric_source.h"

namespace inspan {

// Joins what a resumed trial reports to the curve that it had. Its checkpoint may be from before
// the pause or from after the last report that we saw, or the script may have ignored it.
class Continuation {
 public:
  // `curve` is not empty, and the two positions are those of its ends.
  Continuation(std::span<const CurvePoint> curve, const Position& first, const Position& last);

  struct Verdict {
    bool is_known = false;     // the curve has this step already
    bool starts_over = false;  // the curve is to be dropped
    std::size_t lost = 0;      // reports between the curve's end and this one
  };
  // For each reading in turn. It moves the reading's step to its place on the whole curve.
  Verdict join(MetricReading& reading);

 private:
  bool is_the_beginning(const MetricReading& reading) const;

  CurvePoint first_;
  CurvePoint last_;
  std::optional<double> second_value_;
  std::int64_t second_step_ = 0;
  Position first_position_;
  Position last_position_;
  std::int64_t stride_ = 1;
  bool is_regular_ = true;
  bool has_read_ = false;
  bool is_in_doubt_ = false;  // it has given the first step again, with a value like the last
  std::optional<std::int64_t> shift_;  // known from the first new step on
};

}  // namespace inspan

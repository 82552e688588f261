#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace inspan {

// A trial's learning curve as schedulers and samplers compare it: by the count of its reports,
// since steps mean different things at different batch sizes. It keeps each of the first 64 losses
// and then means over ever longer stretches, so a million reports take about 220 numbers.
class Trace {
 public:
  // With `keeps_best`, each loss is replaced by the lowest so far.
  explicit Trace(bool keeps_best) : keeps_best_(keeps_best) {}
  Trace() = default;

  // NaN counts as the worst.
  void add(double loss);

  std::size_t reports() const { return reports_; }
  std::span<const float> marks() const { return marks_; }
  // Whether the last report made a mark.
  bool is_at_mark() const { return reports_ > 0 && unmarked_ == 0; }

  // How many marks a trace has once it has at least so many reports.
  static std::size_t marks_for(std::size_t reports);
  // How many reports make so many marks.
  static std::size_t reports_for(std::size_t marks);

 private:
  bool keeps_best_ = false;
  std::size_t reports_ = 0;
  std::size_t unmarked_ = 0;
  double sum_ = 0;
  std::vector<float> marks_;
};

}  // namespace inspan

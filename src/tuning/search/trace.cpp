#include "tuning/search/trace.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace inspan {
namespace {

std::size_t stretch_after(std::size_t reports) {
  return reports < 64 ? 1 : reports / 16;
}

}  // namespace

void Trace::add(double loss) {
  constexpr double largest = std::numeric_limits<float>::max();
  sum_ += std::isnan(loss) ? largest : std::clamp(loss, -largest, largest);
  ++reports_;
  ++unmarked_;
  if (unmarked_ < stretch_after(reports_ - unmarked_)) return;
  const auto mean =
      static_cast<float>(std::clamp(sum_ / static_cast<double>(unmarked_), -largest, largest));
  marks_.push_back(keeps_best_ && !marks_.empty() ? std::min(marks_.back(), mean) : mean);
  unmarked_ = 0;
  sum_ = 0;
}

std::size_t Trace::marks_for(std::size_t reports) {
  std::size_t marks = 0;
  for (std::size_t covered = 0; covered < reports; covered += stretch_after(covered)) ++marks;
  return marks;
}

std::size_t Trace::reports_for(std::size_t marks) {
  std::size_t reports = 0;
  while (marks-- > 0) reports += stretch_after(reports);
  return reports;
}

}  // namespace inspan

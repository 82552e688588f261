#include "search/history.h"

namespace inspan {

std::size_t History::add(const Point& point, Outcome outcome) {
  for (std::size_t i = 0; i < space_.size(); ++i) {
    units_[i].push_back(static_cast<float>(space_[i].to_unit(point[i])));
  }
  tried_.insert(point);
  outcomes_.push_back(outcome);
  return outcomes_.size() - 1;
}

}  // namespace inspan

#pragma once

#include <cstdint>
#include <optional>

#include "base/text.h"
#include "tuning/metrics/printed_lines.h"

namespace inspan {

// Tells a progress bar that draws its old value again from a new bar that reaches the same one.
class Redraws {
 public:
  // For each line in turn, once it has been read.
  void observe(const PrintedLine& line, bool has_metric) {
    if (has_metric) {
      *this = {};
      row_ = line.row;
    } else if (line.row == row_) {
      was_wiped_ = true;
      was_replaced_ = was_replaced_ || (line.is_overdrawn && !trim(line.text).empty());
    }
  }

  // A bar moves down a row when a message is written in its place.
  bool continues(const PrintedLine& line) const {
    return !was_replaced_ && (line.row == row_ || (line.is_redraw && was_wiped_));
  }

 private:
  std::optional<std::int64_t> row_;  // where the metric was last drawn
  bool was_wiped_ = false;
  bool was_replaced_ = false;  // by a bar that does not have it
};

}  // namespace inspan

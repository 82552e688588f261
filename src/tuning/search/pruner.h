#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "tuning/search/history.h"

namespace inspan {

struct Pruner {
  enum class Kind : std::uint8_t { none, asha, median };

  Kind kind = Kind::none;
  // For ASHA: each rung is so many times as far as the one before, and one trial in so many passes
  // it.
  double reduction = 3;
  // In reports. With 0 the rungs follow from the longest complete trial, and wait for one;
  // all but the first are then stricter.
  std::size_t first_rung = 0;

  // Whether to stop a trial that has just made a report. `others` are the study's other trials.
  bool should_prune(const Trace& trace, std::span<const Outcome* const> others) const;
};

// By the name that `--prune` takes. Throws a UsageError if there is none.
Pruner::Kind parse_pruner(std::string_view name);

}  // namespace inspan

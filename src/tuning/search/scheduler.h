#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "tuning/search/history.h"

namespace inspan {

enum class Decision : std::uint8_t {
  proceed,
  stop,   // for good: the trial is pruned
  pause,  // it frees its devices, and may go on from its checkpoint once it looks good again
};

// Decides how far each trial trains. It keeps no state, so a resumed search decides the same.
struct Scheduler {
  enum class Kind : std::uint8_t { none, asha, median };

  Kind kind = Kind::none;
  // For ASHA: each rung is so many times as far as the one before, and one trial in so many passes
  // it.
  double reduction = 3;
  // In reports. With 0 the rungs follow from the longest complete trial, and wait for one;
  // all but the first are then stricter.
  std::size_t first_rung = 0;
  // Whether trials can go on from a checkpoint. ASHA then pauses those that it would stop.
  bool can_resume = false;

  // For a trial that has just made a report. `others` are the study's other trials.
  Decision decide(const Trace& trace, std::span<const Outcome* const> others) const;
};

// By the name that `--prune` takes. Throws a UsageError if there is none.
Scheduler::Kind parse_scheduler(std::string_view name);

}  // namespace inspan

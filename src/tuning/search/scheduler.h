#pragma once

#include <cstdint>
#include <string_view>

#include "tuning/search/budget.h"

namespace inspan {

enum class Decision : std::uint8_t {
  proceed,
  stop,   // for good: the trial is pruned
  pause,  // it frees its devices, and may go on from its checkpoint once it looks good again
};

// What a free device should do.
struct NextStep {
  enum class Kind : std::uint8_t {
    start,   // a new trial
    resume,  // a paused one
    wait,    // for trials that run, or that another worker will resume
    finish,
  };
  Kind kind = Kind::finish;
  std::size_t trial = 0;  // the one to resume
};

// Decides how far each trial trains. It keeps no state, so a resumed search decides the same.
// Trials are known by their places in a list of all of them.
struct Scheduler {
  enum class Kind : std::uint8_t { none, asha, median, automatic };

  Kind kind = Kind::none;
  // For ASHA: each rung is so many times as far as the one before, and one trial in so many passes
  // it.
  double reduction = 3;
  // In reports. With 0 the rungs follow from the length of a training, and wait to learn it;
  // all but the first are then stricter.
  std::size_t first_rung = 0;
  // Whether trials can go on from a checkpoint. All but `median` then pause what they would stop.
  bool can_resume = false;
  std::size_t reports = 0;  // of a full training, if the user has said so
  Budget budget;
  std::size_t total = SIZE_MAX;  // of trials

  // For a running trial that has just made a report.
  Decision decide(std::size_t trial, Outcomes trials) const;
  // Without `has_room`, the total or the space allows no new trial.
  NextStep next(Outcomes trials, bool has_room) const;
  // Whether `next` can be anything but a start while there is room.
  bool plans() const { return budget.is_set() || can_resume || kind == Kind::automatic; }
};

// By the name that `--prune` takes. Throws a UsageError if there is none.
Scheduler::Kind parse_scheduler(std::string_view name);

}  // namespace inspan

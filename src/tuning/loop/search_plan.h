#pragma once

#include <cstddef>
#include <cstdint>

#include "base/units.h"
#include "tuning/search/scheduler.h"

namespace inspan {

// The total of a search that only its time or its space ends.
inline constexpr std::size_t endless = SIZE_MAX;

struct TrialCounts {
  std::size_t complete = 0;
  std::size_t pruned = 0;
  std::size_t paused = 0;    // of those
  std::size_t finished = 0;  // complete, pruned or failed, but not left out
  std::size_t running = 0;   // by any Inspan worker
  std::size_t waiting = 0;
};

// The study as of this worker's last commit.
struct StudyState {
  std::size_t total = 0;
  TrialCounts counts;
  bool holds_back = false;  // the first trials have all failed
  bool has_reached_target = false;
  bool is_exhausted = false;
  std::size_t unusable = 0;  // waiting trials that Optuna queued outside our space
  NextStep::Kind next = NextStep::Kind::start;  // as the scheduler has it

  // How many more trials the total and the space allow, on all workers together.
  std::size_t room_in_total() const;
  // How many may start or resume now. The scheduler may change its mind after each.
  std::size_t room() const;
};

// This worker's own trials.
struct RunState {
  std::size_t active = 0;     // with a control, if one runs
  std::size_t ended = 0;      // and not stored yet
  bool has_unstored = false;  // points of a curve, or parameters
  bool has_results = false;   // some trial was not interrupted, so leaving would lose its work
  bool is_warming = false;    // the Python of --warm is still starting
  // As FailureTriage sees it.
  bool has_excused = false;  // trials that the next commit has to queue again
  bool holds_back = false;
  bool wants_control = false;
  bool is_undecided = false;
  bool has_given_up = false;
};

// What one worker's loop decides: how many trials start, when to commit, how long to wait for the
// database, and when it is over. It does no I/O and reads no clock; search.cpp acts on its answers.
class SearchPlan {
 public:
  // A `timeout` of zero is none.
  SearchPlan(std::size_t parallel, Clock::duration timeout, Clock::duration heartbeat, Instant now);

  // Ctrl-C or a signal has come. With `at_once`, the user gives up results that are not stored.
  void stop(bool at_once);
  // True once, when the search reaches its timeout.
  bool times_out(Instant now);
  void committed(Instant now);
  void delay_starts(Instant until) { start_after_ = until; }

  enum class Outage : std::uint8_t {
    brief,    // try again, and say nothing
    lasting,  // try again, and tell the user
    give_up,
  };
  Outage commit_failed(const RunState& runs, Instant now);

  bool is_stopping() const { return is_told_to_stop_ || has_timed_out_; }
  bool is_storage_down() const { return is_storage_down_; }
  // Whether a search that is stopping has given the database its time.
  bool has_waited_enough(Clock::duration waited) const;

  // For trials, and for a control.
  std::size_t leases_wanted(const StudyState& study, const RunState& runs, Instant now) const;
  Instant next_commit(const StudyState& study, const RunState& runs) const;
  // When its answers change if nothing happens.
  Instant next_change(const StudyState& study, const RunState& runs, Instant now) const;
  bool is_over(const StudyState& study, const RunState& runs) const;

  static constexpr auto retry_interval = 500ms;
  // How often we look at the study when all that is left of it runs elsewhere.
  static constexpr auto idle_interval = 200ms;

 private:
  std::size_t parallel_;
  Clock::duration heartbeat_;
  Instant deadline_;
  Instant last_attempt_;  // at a commit
  Instant start_after_;
  Instant down_since_;
  bool is_storage_down_ = false;
  bool is_told_to_stop_ = false;
  bool stops_at_once_ = false;
  bool has_timed_out_ = false;
};

}  // namespace inspan

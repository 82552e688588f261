#pragma once

#include <list>
#include <map>
#include <memory>

#include "tuning/loop/paused_trials.h"
#include "tuning/loop/search_options.h"
#include "tuning/loop/trial_cache.h"
#include "tuning/search/side_guesses.h"

namespace inspan {

// Puts the search's questions to its scheduler, with the study as this worker knows it.
class TrialPacer {
 public:
  // Both outlive it.
  TrialPacer(const SearchOptions& options, const TrialCache& cache)
      : options_(options), cache_(cache) {}

  // Whether a trial could be paused at all.
  bool may_pause() const;
  // Whether a paused trial has started from the beginning, with the code as it is now.
  bool has_seen_start_over() const;
  bool is_full_length(std::size_t reports) const;
  Spending spending() const;
  // The paused trials that some worker could go on with.
  std::size_t resumable_count() const;

  void set_reach(Reach reach) { reach_ = std::move(reach); }
  // For one of our own trials, which has just made a report. The cache learns of that only later.
  Decision decide(std::int64_t id, const Settings& settings, Outcome so_far, bool has_checkpoint);
  // Once the cache has the end of our run of it.
  void forget(std::int64_t id) { live_.erase(id); }
  // Its trial is a place in the cache.
  NextStep next(bool has_room);

 private:
  struct View {
    std::vector<const Outcome*> trials;
    std::list<Outcome> altered;
  };
  View view() const;
  // False if it still lacks one.
  bool guess_sides(std::int64_t id, const Settings& settings, Outcome& outcome) const;
  bool can_compare(const View& all) const;
  Scheduler scheduler(bool has_checkpoint) const;

  const SearchOptions& options_;
  const TrialCache& cache_;
  Reach reach_;
  std::map<std::int64_t, Outcome> live_;
  mutable std::unique_ptr<SideGuesses> guesser_;
  mutable std::size_t guesser_results_ = 0;
  mutable std::map<std::int64_t, std::vector<double>> guesses_;
};

}  // namespace inspan

#pragma once

#include "tuning/loop/search_options.h"
#include "tuning/loop/trial_cache.h"
#include "tuning/study/trial_store.h"

// Adds waiting trials to a study, and brings the cache up to date. All need a transaction.
namespace inspan {

// Each only once, however often and on however many machines the command is run, unless it failed.
void queue_tries(std::span<const Json> tries, TrialStore& store, TrialCache& cache);
void queue_repeats(std::span<const Repeat> repeats, TrialStore& store, TrialCache& cache);
// For those of the trials that have failed. Returns how many that were.
std::size_t queue_reruns(const Ids& trials, TrialStore& store, TrialCache& cache);

}  // namespace inspan

#include "tuning/loop/failure_guard.h"

#include <algorithm>

namespace inspan {

void FailureGuard::begin(const TrialCache& cache) {
  pruned_at_start_ = cache.counts().pruned;
  if (cache.counts().complete + pruned_at_start_ > 0) return;
  for (const auto& trial : cache.trials()) {
    if (!trial.failure.empty() && !trial.left_out) suspects_.push_back(trial.id);
  }
}

void FailureGuard::observe(const TrialCache& cache, const std::list<TrialRun>& runs,
                           const std::vector<std::int64_t>& just_ended) {
  if (cache.counts().complete > 0 || cache.counts().pruned > pruned_at_start_) {
    suspects_.clear();
    own_failures_ = 0;
    return;
  }
  for (const std::int64_t id : just_ended) {
    if (cache.trials()[cache.place_of(id)].left_out) continue;
    suspects_.push_back(id);
    ++own_failures_;
  }
  const auto has_reported = [&](bool ended) {
    return std::ranges::any_of(runs, [&](const TrialRun& run) {
      return run.has_ended() == ended && run.recorder().has_given_a_value();
    });
  };
  failed_late_ = failed_late_ || has_reported(true);
  promising_ = !failed_late_ && has_reported(false);
}

bool FailureGuard::holds_back() const {
  // Where half of a space runs out of memory, five in a row happen to one search in thirty.
  constexpr std::size_t few = 5;
  return own_failures_ >= few && !promising_;
}

std::vector<std::int64_t> FailureGuard::verdict(const TrialCache& cache) const {
  if (holds_back() || cache.counts().complete == 0) return suspects_;
  return {};
}

}  // namespace inspan

#include "tuning/loop/control_run.h"

#include <csignal>

namespace inspan {

void ControlRun::watch(PollSet& events) const {
  run_.watch(events);
  if (!has_passed_) events.wake_at(passes_at_);
}

std::optional<std::string> ControlRun::decide(bool search_is_stopping) {
  if (run_.decide(search_is_stopping))
    return has_passed_ || run_.was_interrupted() ? "" : run_.end().failure;
  if (Clock::now() >= passes_at_ && !std::exchange(has_passed_, true))
    run_.send({.signal = SIGTERM});
  return std::nullopt;
}

const Trial* model_for_control(const TrialCache& cache) {
  const Trial* quickest = nullptr;
  for (const Trial& trial : cache.trials()) {
    if (!trial.is_complete() || !trial.point) continue;
    if (quickest == nullptr || trial.duration.value_or(24h) < quickest->duration.value_or(24h))
      quickest = &trial;
  }
  return quickest;
}

}  // namespace inspan

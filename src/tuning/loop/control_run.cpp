#include "tuning/loop/control_run.h"

#include <csignal>

namespace inspan {

std::int64_t ControlRun::number() const {
  constexpr std::int64_t first_control = 1'000'000;
  return run_.trial().number + (control_.keeps_number ? 0 : first_control);
}

std::optional<Control> ControlRun::second_chance(const TrialCache& cache) const {
  const TrialCounts counts = cache.counts();
  if (control_.failed_trial || control_.keeps_number || counts.complete + counts.pruned > 1)
    return std::nullopt;
  return Control{.enough = control_.enough, .keeps_number = true};
}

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
  // A script may name its outputs after its parameters, and the best trial's matter most.
  const auto cost = [&](const Trial& trial) {
    return std::pair(&trial == cache.best(), trial.duration.value_or(24h));
  };
  const Trial* quickest = nullptr;
  for (const Trial& trial : cache.trials()) {
    if (!trial.is_complete() || !trial.point) continue;
    if (quickest == nullptr || cost(trial) < cost(*quickest)) quickest = &trial;
  }
  return quickest;
}

}  // namespace inspan

#include "tuning/loop/trial_chooser.h"

#include "base/text.h"

namespace inspan {

std::optional<AssignedTrial> TrialChooser::next() const {
  const auto assign = [&](const Trial& trial, std::size_t place) -> std::optional<AssignedTrial> {
    Random random(options_.seed, trial.number);
    auto configuration =
        cache_.space().configure(place, parameters_of(trial), options_.sampler, random);
    if (!configuration) return std::nullopt;
    return AssignedTrial{.id = trial.id,
                         .number = trial.number,
                         .configuration = std::move(*configuration),
                         .is_rerun = !trial.settings.empty() || !trial.proposal.empty()};
  };
  for (const Trial* trial : cache_.unfinished()) {
    if (trial->state != TrialState::waiting) continue;
    if (auto assigned = assign(*trial, cache_.place_of(trial->id))) return assigned;
  }
  return assign({.number = std::ssize(cache_.trials())}, cache_.trials().size());
}

Json TrialChooser::propose(const AssignedTrial& trial, const Parameter& asked) const {
  Random random(options_.seed ^ std::stoull(stable_hash(asked.name), nullptr, 16), trial.number);
  return cache_.space().propose(cache_.place_of(trial.id), asked, options_.sampler, random);
}

Decision TrialChooser::decide(const AssignedTrial& trial, const Trace& trace) const {
  // Most reports can be passed without gathering the other trials.
  if (options_.scheduler.kind == Scheduler::Kind::none || !trace.is_at_mark())
    return Decision::proceed;
  std::vector<const Outcome*> others;
  const std::size_t own = cache_.place_of(trial.id);
  for (std::size_t place = 0; const auto& outcome : cache_.outcomes()) {
    if (place++ != own && outcome.kind != Outcome::Kind::ignored) others.push_back(&outcome);
  }
  return options_.scheduler.decide(trace, others);
}

}  // namespace inspan

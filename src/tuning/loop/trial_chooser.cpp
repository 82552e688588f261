#include "tuning/loop/trial_chooser.h"

#include "base/text.h"

namespace inspan {

std::optional<AssignedTrial> TrialChooser::next(bool is_in_a_hurry) const {
  Sampler sampler = options_.sampler;
  if (is_in_a_hurry && sampler.in_a_hurry != nullptr) sampler.method = sampler.in_a_hurry;
  const auto assign = [&](const Trial& trial, std::size_t place) -> std::optional<AssignedTrial> {
    Random random(options_.seed, trial.number);
    auto configuration = cache_.space().configure(place, parameters_of(trial), sampler, random);
    if (!configuration) return std::nullopt;
    return AssignedTrial{
        .id = trial.id,
        .number = trial.number,
        .configuration = std::move(*configuration),
        .was_interrupted = !trial.rerun_of && (!trial.settings.empty() || !trial.proposal.empty()),
        .rerun_of = trial.rerun_of};
  };
  for (const std::size_t place : cache_.waiting()) {
    if (auto assigned = assign(cache_.trials()[place], place)) return assigned;
  }
  return assign({.number = std::ssize(cache_.trials())}, cache_.trials().size());
}

AssignedTrial TrialChooser::control(const Trial& finished) const {
  Configuration configuration{.fixed = finished.fixed, .proposal = finished.proposal};
  (options_.definition.space.empty() ? configuration.asked_before : configuration.given) =
      finished.settings;
  return {.id = finished.id,
          .number = finished.number,
          .configuration = std::move(configuration),
          .is_control = true};
}

Json TrialChooser::propose(const AssignedTrial& trial, const Parameter& asked) const {
  Random random(options_.seed ^ std::stoull(stable_hash(asked.name), nullptr, 16), trial.number);
  return cache_.space().propose(cache_.place_of(trial.id), asked, options_.sampler, random);
}

Decision TrialChooser::decide(const AssignedTrial& trial, const Trace& trace) const {
  // Most reports can be passed without gathering the other trials.
  if (options_.scheduler.kind == Scheduler::Kind::none || trial.is_control || !trace.is_at_mark())
    return Decision::proceed;
  std::vector<const Outcome*> others;
  const std::size_t own = cache_.place_of(trial.id);
  for (std::size_t place = 0; const auto& outcome : cache_.outcomes()) {
    if (place++ != own && outcome.kind != Outcome::Kind::ignored) others.push_back(&outcome);
  }
  return options_.scheduler.decide(trace, others);
}

}  // namespace inspan

#include "tuning/loop/trial_chooser.h"

#include "base/text.h"
#include "tuning/search/distribution.h"

namespace inspan {

std::optional<AssignedTrial> TrialChooser::assign(const Trial& trial, std::size_t place,
                                                  bool is_in_a_hurry) const {
  Sampler sampler = options_.sampler;
  if (is_in_a_hurry && sampler.in_a_hurry != nullptr) sampler.method = sampler.in_a_hurry;
  if (const Budget& budget = options_.scheduler.budget; budget.seconds > 0)
    sampler.advice.time_left = std::max(1 - part_spent(pacer_.spending(), budget), 0.0);
  Random random(options_.seed, trial.number);
  const Configuration open{.asked_before = trial.settings, .fixed = trial.fixed};
  auto configuration = options_.hosted && options_.hosted->samples
                           ? open
                           : cache_.space().configure(place, parameters_of(trial), sampler, random);
  const bool is_repeat = !configuration;
  if (is_repeat && !options_.is_steered()) return std::nullopt;
  if (is_repeat) configuration = open;
  const bool has_begun = !trial.settings.empty() || !trial.proposal.empty();
  return AssignedTrial{.id = trial.id,
                       .number = trial.number,
                       .configuration = std::move(*configuration),
                       .was_interrupted = has_begun && !trial.rerun_of && !trial.is_paused,
                       .rerun_of = trial.rerun_of,
                       .is_repeat = is_repeat,
                       .past = {.progress = trial.progress, .was_paused = trial.is_paused}};
}

std::optional<AssignedTrial> TrialChooser::waiting(bool is_in_a_hurry) const {
  for (const std::size_t place : cache_.waiting()) {
    // It may be of a trial that had another command.
    const auto& repeats = cache_.trials()[place].repeats;
    if (repeats && std::ranges::count(options_.repeats, repeats->first, &Repeat::trial) == 0)
      continue;
    if (auto assigned = assign(cache_.trials()[place], place, is_in_a_hurry)) return assigned;
  }
  return std::nullopt;
}

std::optional<AssignedTrial> TrialChooser::fresh(bool is_in_a_hurry) const {
  return assign({.number = std::ssize(cache_.trials())}, cache_.trials().size(), is_in_a_hurry);
}

std::optional<AssignedTrial> TrialChooser::paused(std::size_t place) const {
  return assign(cache_.trials()[place], place, false);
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

double TrialChooser::spread(const AssignedTrial& trial, std::span<const Setting> so_far,
                            const Parameter& asked, double value) const {
  constexpr std::size_t most_trials = 200;
  if (trial.is_control || cache_.trials().size() > most_trials) return value;
  Json own = to_external(so_far);
  std::map<double, int> uses;
  for (const Trial& other : cache_.trials()) {
    Json values = other.proposal.is_object() ? other.proposal : Json::object();
    if (const auto given = spread_.find(other.number); given != spread_.end())
      values.update(given->second);
    values.update(to_external(other.settings));
    bool begins_alike = other.number != trial.number && !other.left_out;
    for (const auto& [name, earlier] : own.items())
      begins_alike = begins_alike && values[name] == earlier;
    const bool has_asked = begins_alike && values.contains(asked.name);
    if (const auto used = has_asked ? from_external(asked, values[asked.name]) : std::nullopt)
      ++uses[*used];
  }
  if (const std::uint64_t count = asked.value_count().value_or(1); count > 1) {
    const std::uint64_t first = std::llround((value - asked.low) / asked.step);
    for (std::uint64_t step = 1; step < count && uses[value] > 0; ++step) {
      const double next = asked.value_at((first + step) % count);
      if (uses[next] < uses[value]) value = next;
    }
  }
  own[asked.name] = to_external(asked, value);
  spread_[trial.number] = std::move(own);
  return value;
}

}  // namespace inspan

#include "tuning/loop/trial_pacer.h"

namespace inspan {
namespace {

bool lacks_a_side(const Outcome& outcome) {
  for (std::size_t metric = 0; metric < outcome.side_count(); ++metric) {
    if (std::isnan(outcome.side(metric))) return true;
  }
  return false;
}

}  // namespace

bool TrialPacer::may_pause() const {
  const Scheduler& scheduler = options_.scheduler;
  return scheduler.can_resume || (scheduler.kind == Scheduler::Kind::automatic && options_.hosted);
}

bool TrialPacer::has_seen_start_over() const {
  const auto& trials = cache_.trials();
  const auto newest = std::ranges::find_if(trials.rbegin(), trials.rend(), [](const Trial& trial) {
    return !trial.code.version.empty();
  });
  const auto shows_it = [&](const Trial& trial) {
    return trial.progress.has_started_over() &&
           (newest == trials.rend() || trial.code.version == newest->code.version);
  };
  return std::ranges::any_of(trials, shows_it);
}

Scheduler TrialPacer::scheduler(bool has_checkpoint) const {
  Scheduler scheduler = options_.scheduler;
  scheduler.total = options_.total;
  scheduler.can_resume =
      may_pause() && (scheduler.can_resume || has_checkpoint) && !has_seen_start_over();
  return scheduler;
}

bool TrialPacer::guess_sides(std::int64_t id, const Settings& settings, Outcome& outcome) const {
  // Its guesses change little with one more result among many.
  if (const std::size_t results = cache_.counts().complete;
      !guesser_ || 10 * results > 11 * guesser_results_) {
    std::vector<Observation> complete;
    for (std::size_t place = 0; place < cache_.trials().size(); ++place) {
      if (cache_.trials()[place].is_complete())
        complete.push_back({cache_.trials()[place].settings, cache_.outcomes()[place]});
    }
    guesser_ = std::make_unique<SideGuesses>(complete);
    guesser_results_ = results;
    guesses_.clear();
  }
  auto guess = guesses_.find(id);
  if (guess == guesses_.end()) guess = guesses_.emplace(id, guesser_->of(settings)).first;
  outcome.fill_in_sides(guess->second);
  return !lacks_a_side(outcome);
}

TrialPacer::View TrialPacer::view() const {
  static const Outcome absent{.kind = Outcome::Kind::ignored};
  View view;
  for (std::size_t place = 0; const Trial& trial : cache_.trials()) {
    const Outcome* outcome = &cache_.outcomes()[place++];
    // Nobody can tell whether one that Optuna runs is still alive.
    const bool runs = trial.state == TrialState::running && !trial.worker.empty();
    if (!runs && !trial.is_finished()) outcome = &absent;
    const auto live = runs ? live_.find(trial.id) : live_.end();
    const bool is_away = trial.is_paused && reach_.elsewhere.contains(trial.id);
    const bool is_lost = trial.is_paused && reach_.lost.contains(trial.id);
    const bool needs_guess = outcome->kind != Outcome::Kind::complete && lacks_a_side(*outcome);
    if (live != live_.end() && (live->second.kind != Outcome::Kind::running ||
                                live->second.trace.reports() >= outcome->trace.reports())) {
      outcome = &live->second;
    } else if (is_away || is_lost || needs_guess) {
      Outcome& altered = view.altered.emplace_back(*outcome);
      altered.is_elsewhere = is_away;
      if (is_lost) altered.kind = Outcome::Kind::pruned;
      if (needs_guess) guess_sides(trial.id, trial.settings, altered);
      outcome = &altered;
    }
    view.trials.push_back(outcome);
  }
  return view;
}

bool TrialPacer::is_full_length(std::size_t reports) const {
  return reports >= full_length(view().trials, options_.scheduler.reports).value_or(SIZE_MAX);
}

Spending TrialPacer::spending() const {
  std::vector<const Outcome*> all;
  for (const Outcome& outcome : cache_.outcomes()) all.push_back(&outcome);
  return spending_of(all, options_.scheduler.reports);
}

Decision TrialPacer::decide(std::int64_t id, const Settings& settings, Outcome so_far,
                            bool has_checkpoint) {
  const std::size_t place = cache_.place_of(id);
  if (place >= cache_.trials().size()) return Decision::proceed;
  const bool can_be_compared = !lacks_a_side(so_far) || guess_sides(id, settings, so_far);
  Outcome& own = live_[id] = std::move(so_far);
  if (!can_be_compared) return Decision::proceed;
  View all = view();
  all.trials[place] = &own;
  const Decision decision = scheduler(has_checkpoint).decide(place, all.trials);
  if (decision == Decision::pause) own.kind = Outcome::Kind::paused;
  if (decision == Decision::stop) own.kind = Outcome::Kind::pruned;
  return decision;
}

std::size_t TrialPacer::resumable_count() const {
  const std::size_t paused = cache_.paused().size();
  return scheduler(true).can_resume ? paused - std::min(paused, reach_.lost.size()) : 0;
}

// Whether a trial can be judged before its end, which takes a value or a guess for each side
// metric.
bool TrialPacer::can_compare(const View& all) const {
  const StudyDefinition& definition = options_.definition;
  if (definition.objectives.size() == 1 && definition.constraints.empty()) return true;
  const auto shows_it = [](const Outcome* trial) {
    return !trial->sides.empty() &&
           std::ranges::none_of(trial->sides.front(), [](float x) { return std::isnan(x); });
  };
  return cache_.counts().complete >= SideGuesses::fewest_results || cache_.counts().pruned > 0 ||
         std::ranges::any_of(all.trials, shows_it);
}

NextStep TrialPacer::next(bool has_room) {
  using enum NextStep::Kind;
  if (!options_.scheduler.plans()) return {start};
  const View all = view();
  Scheduler planner = scheduler(!cache_.paused().empty());
  if (!can_compare(all)) planner.kind = Scheduler::Kind::none;
  const NextStep step = planner.next(all.trials, has_room);
  // It has not stopped yet.
  const bool is_early = step.kind == resume && !cache_.trials()[step.trial].is_paused;
  return is_early ? NextStep{wait} : step;
}

}  // namespace inspan

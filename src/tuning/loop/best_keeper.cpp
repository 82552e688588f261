#include "tuning/loop/best_keeper.h"

#include "tuning/loop/trial_files.h"
#include "tuning/search/pareto.h"

namespace inspan {
namespace {

// The `count` best complete trials, feasible ones first, and the whole Pareto set.
std::set<std::size_t> places_to_keep(const TrialCache& cache, std::size_t count) {
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < cache.trials().size(); ++place) {
    if (cache.trials()[place].is_complete()) places.push_back(place);
  }
  const auto& outcomes = cache.outcomes();
  std::ranges::stable_sort(places, {}, [&](std::size_t place) {
    return std::pair(!outcomes[place].is_feasible(), outcomes[place].loss());
  });
  std::set kept(
      places.begin(),
      places.begin() + std::ssize(std::span(places).first(std::min(count, places.size()))));
  std::vector<Losses> feasible;
  for (const std::size_t place : places) {
    if (outcomes[place].is_feasible() && outcomes[place].more_objectives() > 0)
      feasible.emplace_back(outcomes[place].losses);
  }
  for (const std::size_t rank : pareto_set(feasible)) kept.insert(places[rank]);
  return kept;
}

}  // namespace

void BestKeeper::tidy(const Study& study, const TrialCache& cache) {
  if (!options_.keep_best) return;
  const auto kept = places_to_keep(cache, *options_.keep_best);
  const Scheduler& scheduler = options_.scheduler;
  const bool may_resume = scheduler.can_resume || scheduler.kind == Scheduler::Kind::automatic;
  for (std::size_t place = 0; place < cache.trials().size(); ++place) {
    const Trial& trial = cache.trials()[place];
    if (!trial.is_finished() || kept.contains(place) || (trial.is_paused && may_resume)) continue;
    if (tidied_.insert(trial.id).second)
      freed_ += remove_large_files(study.trial_folder(trial.number));
  }
}

}  // namespace inspan

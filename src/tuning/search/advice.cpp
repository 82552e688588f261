#include "tuning/search/advice.h"

#include "tuning/search/distribution.h"
#include "tuning/search/trend.h"

namespace inspan {

EarlierStudy::EarlierStudy(std::vector<Observation> results) {
  constexpr std::size_t most_results = 1000;
  std::erase_if(results, [](const Observation& each) { return !each.outcome.is_result(); });
  std::vector<const Outcome*> outcomes;
  for (const Observation& each : results) outcomes.push_back(&each.outcome);
  for (const std::size_t place :
       thin_out(standings(outcomes, Merit::first_objective), most_results))
    results_.push_back(std::move(results[place]));
}

std::shared_ptr<const EarlierModel> EarlierStudy::model_for(const Space& space) const {
  constexpr std::size_t most_models = 16;
  const auto is_same = [](const Parameter& a, const Parameter& b) {
    return a.name == b.name && is_same_distribution(a, b);
  };
  auto known = std::ranges::find_if(models_, [&](const auto& model) {
    return std::ranges::equal(model->history.space(), space, is_same);
  });
  if (known == models_.end()) {
    auto model = std::make_shared<EarlierModel>(History(space));
    History& history = model->history;
    for (const auto& [settings, outcome] : results_) history.add_foreign(settings, outcome);
    const Coordinates coordinates(history.space());
    for (Evidence evidence;
         (evidence = evidence_on_loss(history, model->losses.size())).trials.size() >= 2;) {
      model->losses.emplace_back(history, coordinates, evidence);
    }
    if (models_.size() == most_models) models_.pop_back();
    known = models_.insert(models_.begin(), std::move(model));
  }
  return (*known)->losses.empty() ? nullptr : *known;
}

}  // namespace inspan

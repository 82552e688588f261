#include "tuning/search/side_guesses.h"

#include "tuning/search/surrogate.h"

namespace inspan {

struct SideGuesses::Models {
  // It predicts a place among the known values, so that their scale does not matter.
  struct Side {
    Surrogate model;
    Evidence evidence;
  };
  History history;
  std::vector<Side> sides;
};

SideGuesses::SideGuesses(std::span<const Observation> results) {
  for (const auto& [settings, outcome] : results) {
    if (outcome.kind != Outcome::Kind::complete) continue;
    if (!models_) {
      Space space;
      for (const Setting& setting : settings) space.push_back(*setting.parameter);
      models_ = std::make_unique<Models>(History(space));
    }
    models_->history.add_foreign(settings, outcome);
  }
  if (!models_ || models_->history.outcomes().size() < fewest_results) return;
  const History& history = models_->history;
  const Outcome& first = history.outcomes().front();
  const Coordinates coordinates(history.space());
  for (std::size_t side = 0; side < first.side_count(); ++side) {
    Evidence evidence = side < first.more_objectives()
                            ? evidence_on_loss(history, side + 1)
                            : evidence_on_excess(history, side - first.more_objectives());
    if (evidence.trials.empty()) break;
    models_->sides.push_back({Surrogate(history, coordinates, evidence), std::move(evidence)});
  }
}

SideGuesses::~SideGuesses() = default;

std::vector<double> SideGuesses::of(std::span<const Setting> settings) const {
  if (!models_ || models_->sides.empty()) return {};
  History alone(models_->history.space());
  if (!alone.add_foreign(settings, {})) return {};
  const Places place = Coordinates(alone.space()).of_trials(alone, std::array<std::size_t, 1>{});
  std::vector<double> guesses;
  for (const auto& [model, evidence] : models_->sides) {
    const auto& [trials, targets] = evidence;
    const auto value_of = [&, side = guesses.size()](Eigen::Index known) {
      return models_->history.outcomes()[trials[known]].side(side);
    };
    // A trial gets the benefit of the doubt.
    const auto [mean, deviation] = model.predict(place);
    const double target = mean[0] - (deviation[0] / 4);
    const Eigen::Index last = targets.size() - 1;
    const Eigen::Index above =
        std::min(std::max<Eigen::Index>((targets.array() < target).count(), 1), last);
    const Eigen::Index below = std::max<Eigen::Index>(above - 1, 0);
    const double gap = targets[above] - targets[below];
    const double between =
        std::lerp(value_of(below), value_of(above), (target - targets[below]) / gap);
    guesses.push_back(gap > 0 && !std::isnan(between) ? between : value_of(below));
  }
  return guesses;
}

}  // namespace inspan

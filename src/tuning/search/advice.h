#pragma once

#include <memory>
#include <vector>

#include "tuning/search/history.h"

namespace inspan {

// A result from outside the study.
struct Observation {
  Settings settings;
  Outcome outcome;
};

struct EarlierModel;

// A search on other data or code. Only the order of its results is used.
class EarlierStudy {
 public:
  // Keeps the best, and an even spread of the others.
  explicit EarlierStudy(std::vector<Observation> results);

  // What it says about `space`. Null if fewer than two of its results fit there.
  std::shared_ptr<const EarlierModel> model_for(const Space& space) const;

 private:
  std::vector<Observation> results_;
  // The newest first. An objective's space changes as its trials show more of it.
  mutable std::vector<std::shared_ptr<const EarlierModel>> models_;
};

// What a sampler is told beside the study's own trials.
struct Advice {
  std::vector<std::shared_ptr<const EarlierStudy>> earlier_studies;
  // Under a time budget, the part of it that is left. Otherwise 0, and cost is of no concern.
  double time_left = 0;
};

}  // namespace inspan

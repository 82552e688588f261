#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tuning/search/trace.h"
#include "tuning/study/study.h"
#include "tuning/study/trial.h"

namespace inspan {

// Whether a script gives several values for one step, as far as its trials have shown. Unless it is
// known not to, a step's value can be judged only when the next step comes.
enum class StepPattern : std::uint8_t { unknown, once, repeats };

// The values of one running trial's metric, up to the one at which it is pruned.
class TrialCurve {
 public:
  struct Reading {
    CurvePoint point;
    MetricValues beside;
  };
  using Judge = std::function<bool(const Trace&)>;

  TrialCurve(const StudyDefinition& definition, Judge should_prune)
      : direction_(definition.objective().direction),
        keeps_best_(definition.keeps_best),
        should_prune_(std::move(should_prune)),
        trace_(keeps_best_) {}

  // A later value for the same step replaces the earlier one.
  void add(Reading reading, StepPattern& pattern);
  // Starts again, also in the database.
  void restart();

  std::size_t reports() const { return trace_.reports() + (last_ && !last_is_judged_ ? 1 : 0); }
  bool is_pruned() const { return pruned_; }
  const std::optional<Reading>& last() const { return last_; }
  // The last or the best, as the study wants. It is NaN only if there is no other to take.
  std::optional<Reading> result() const;

  // What has not been stored yet. It is kept until a commit, as one may fail.
  const std::vector<CurvePoint>& unstored() const { return unstored_; }
  bool was_restarted() const { return restarted_; }
  void stored() {
    unstored_.clear();
    restarted_ = false;
  }

 private:
  void judge_last();

  Direction direction_;
  bool keeps_best_;
  Judge should_prune_;
  Trace trace_;
  std::optional<Reading> last_;
  std::optional<Reading> best_before_last_;
  bool last_is_judged_ = false;
  bool pruned_ = false;
  std::vector<CurvePoint> unstored_;
  bool restarted_ = false;
};

}  // namespace inspan

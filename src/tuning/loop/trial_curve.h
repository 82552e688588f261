#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tuning/loop/continuation.h"
#include "tuning/search/scheduler.h"
#include "tuning/study/study.h"
#include "tuning/study/trial.h"

namespace inspan {

// Whether a script gives several values for one step, as far as its trials have shown. Unless it is
// known not to, a step's value can be judged only when the next step comes.
enum class StepPattern : std::uint8_t { unknown, once, repeats };

// The values of one running trial's metric, up to the one at which it is pruned. Those after a
// pause count too, since its checkpoint may have them.
class TrialCurve {
 public:
  using Judge = std::function<Decision(const Trace&)>;

  TrialCurve(const StudyDefinition& definition, Judge judge)
      : direction_(definition.objective().direction),
        keeps_best_(definition.keeps_best),
        judge_(std::move(judge)),
        trace_(keeps_best_) {}

  // Before the first `add`, for a trial that goes on from a checkpoint. `beside` were with its
  // result.
  void resume(std::span<const CurvePoint> points, const TrialProgress& progress,
              const MetricValues& beside);
  // A later value for the same step replaces the earlier one.
  void add(MetricReading reading, StepPattern& pattern);
  // Starts again, also in the database.
  void restart();

  std::size_t reports() const { return trace_.reports() + (last_ && !last_is_judged_ ? 1 : 0); }
  bool is_pruned() const { return decision_ == Decision::stop; }
  bool is_paused() const { return decision_ == Decision::pause; }
  const Trace& trace() const { return trace_; }
  // Of this run, with those of steps that the curve had already.
  std::size_t own_reports() const { return own_reports_; }
  bool has_started_over() const { return has_started_over_; }
  // Sets its positions and gaps.
  void describe(TrialProgress& progress) const;
  const std::optional<MetricReading>& last() const { return last_; }
  // The last or the best, as the study wants. It is NaN only if there is no other to take.
  std::optional<MetricReading> result() const;

  // What has not been stored yet. It is kept until a commit, as one may fail.
  const std::vector<CurvePoint>& unstored() const { return unstored_; }
  bool was_restarted() const { return restarted_; }
  void stored() {
    unstored_.clear();
    restarted_ = false;
  }

 private:
  void judge_last();
  // False for a reading that the curve is not to have.
  bool join(MetricReading& reading);

  Direction direction_;
  bool keeps_best_;
  Judge judge_;
  Trace trace_;
  std::optional<MetricReading> last_;
  std::optional<MetricReading> best_before_last_;
  bool last_is_judged_ = false;
  Decision decision_ = Decision::proceed;
  std::size_t own_reports_ = 0;
  std::optional<Position> last_repeated_;
  Position first_position_;
  std::map<std::int64_t, std::size_t> gaps_;
  std::optional<Continuation> continuation_;
  bool has_started_over_ = false;
  std::vector<CurvePoint> unstored_;
  bool restarted_ = false;
};

}  // namespace inspan

#include <functional>

#include "support.h"
#include "tuning/loop/trial_curve.h"
#include "tuning/search/sampler.h"
#include "tuning/search/scheduler.h"

namespace inspan {
namespace {

constexpr std::size_t training_length = 50;
using CurveOf = std::function<double(const Point& point, double epoch)>;

// A search on the unit square, in which every running trial makes one report a turn.
class ReplayedSearch {
 public:
  ReplayedSearch(Scheduler scheduler, CurveOf curve, std::uint64_t seed = 0)
      : scheduler_(scheduler), curve_(std::move(curve)), seed_(seed) {}

  ReplayedSearch& run(std::size_t workers) {
    for (std::vector<std::size_t> running; fill(running, workers), !running.empty();)
      std::erase_if(running, [&](std::size_t trial) { return !report(trial); });
    return *this;
  }

  double trainings() const { return spending_of(all(), 0).trainings.value_or(0); }
  std::size_t count(Outcome::Kind kind) const {
    return std::ranges::count(history_.outcomes(), kind, &Outcome::kind);
  }
  double best() const {
    double best = INFINITY;
    for (const Outcome& trial : history_.outcomes())
      best = trial.kind == Outcome::Kind::complete ? std::min(best, trial.loss()) : best;
    return best;
  }

 private:
  std::vector<const Outcome*> all() const {
    std::vector<const Outcome*> trials;
    for (const Outcome& outcome : history_.outcomes()) trials.push_back(&outcome);
    return trials;
  }

  void fill(std::vector<std::size_t>& running, std::size_t workers) {
    while (running.size() < workers) {
      const auto [kind, trial] = scheduler_.next(all(), points_.size() < scheduler_.total);
      if (kind == NextStep::Kind::start) {
        Random random(seed_, points_.size());
        points_.push_back(sample_gp(history_, {}, random).value_or(Point()));
        running.push_back(history_.add(points_.back(), {}));
      } else if (kind == NextStep::Kind::resume) {
        Outcome outcome = history_.outcomes()[running.emplace_back(trial)];
        outcome.kind = Outcome::Kind::running;
        ++outcome.cost.starts;
        history_.update(trial, outcome);
      } else {
        return;
      }
    }
  }

  bool report(std::size_t trial) {
    using enum Outcome::Kind;
    Outcome outcome = history_.outcomes()[trial];
    outcome.losses = {curve_(points_[trial], static_cast<double>(++outcome.cost.reports))};
    outcome.trace.add(outcome.loss());
    history_.update(trial, outcome);
    if (outcome.cost.reports == training_length) {
      outcome.kind = complete;
    } else if (const auto decision = scheduler_.decide(trial, all());
               decision != Decision::proceed) {
      outcome.kind = decision == Decision::pause ? paused : pruned;
    }
    history_.update(trial, outcome);
    return outcome.kind == running;
  }

  Scheduler scheduler_;
  CurveOf curve_;
  std::uint64_t seed_;
  History history_{space_of({"uniform(0,1)", "uniform(0,1)"})};
  std::vector<Point> points_;
};

double falling_bowl(const Point& point, double epoch) {
  return std::pow(point[0] - 0.2, 2) + std::pow(point[1] - 0.7, 2) + (1 / epoch);
}

Scheduler with_budget(double trainings, bool can_resume, std::size_t reports) {
  return {.kind = Scheduler::Kind::automatic,
          .can_resume = can_resume,
          .reports = reports,
          .budget = {.trainings = trainings}};
}

class EveryPlan : public testing::TestWithParam<std::tuple<bool, std::size_t, std::size_t>> {};

TEST_P(EveryPlan, KeepsToItsBudgetAndEndsWithATrainedWinner) {
  const auto [can_resume, reports, workers] = GetParam();
  for (const double budget : {1.0, 2.0, 3.5, 5.0}) {
    ReplayedSearch search(with_budget(budget, can_resume, reports), falling_bowl);
    EXPECT_LE(search.run(workers).trainings(), budget + 0.25) << budget;
    EXPECT_GT(search.trainings(), budget - 1.01) << budget;
    EXPECT_LT(search.best(), budget < 5 ? INFINITY : 0.035) << budget;
    EXPECT_EQ(search.count(can_resume ? Outcome::Kind::pruned : Outcome::Kind::paused), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, EveryPlan,
                         testing::Combine(testing::Bool(), testing::Values(0, training_length),
                                          testing::Values(1, 4)));

TEST(AutoPruning, FindsAWinnerThatIsAmongTheWorstAtFirst) {
  // The best is 0.21 at about 0.2, and whatever leads after four epochs ends above 0.45.
  const auto crossing = [](const Point& point, double epoch) {
    const double floor = 0.1 + (0.4 * point[0]) + std::pow(point[1] - 0.3, 2);
    return floor + ((1.5 - floor) * std::exp(-0.04 * std::pow(25, point[0]) * epoch));
  };
  EXPECT_LT(ReplayedSearch(with_budget(6, true, 0), crossing).run(1).best(), 0.25);
  EXPECT_LT(ReplayedSearch(with_budget(6, false, 0), crossing).run(1).best(), 0.3);
}

TEST(Budget, IsTrainingsOrDeviceTime) {
  EXPECT_EQ(parse_budget("2.5").trainings, 2.5);
  EXPECT_EQ(parse_budget("1h30m").seconds, 5400);
}

// Epochs 1 to 4 have been stored, and a new run goes on with `epochs`.
TrialCurve resumed_with(std::initializer_list<std::int64_t> epochs) {
  TrialCurve curve({}, [](const Trace&) { return Decision::proceed; });
  const std::vector<CurvePoint> stored{{1, 1}, {2, 2}, {3, 3}, {4, 4}};
  curve.resume(stored, {.first = {.epoch = 1}, .last = {.epoch = 4}}, {});
  StepPattern pattern = StepPattern::once;
  for (const std::int64_t epoch : epochs) {
    const auto value = static_cast<double>(epoch);
    curve.add({.point = {epoch, value}, .position = {.epoch = value}}, pattern);
  }
  return curve;
}

TEST(ResumedCurve, HasRepeatedStepsOnceAndPaysForThemTwice) {
  const TrialCurve curve = resumed_with({3, 4, 5});
  EXPECT_THAT(curve.trace().marks(), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_EQ(curve.own_reports(), 3);
  EXPECT_FALSE(curve.has_started_over());
}

TEST(ResumedCurve, StaysInStepWithOthersWhenReportsWereLost) {
  const TrialCurve curve = resumed_with({7, 8});
  EXPECT_THAT(curve.trace().marks(), ElementsAre(1, 2, 3, 4, 7, 7, 7, 8));
  EXPECT_EQ(curve.own_reports(), 4);
  EXPECT_EQ(curve.unstored().size(), 2);
}

TEST(ResumedCurve, IsReplacedIfTheScriptStartsOver) {
  const TrialCurve curve = resumed_with({1, 2});
  EXPECT_TRUE(curve.has_started_over());
  EXPECT_TRUE(curve.was_restarted());
  EXPECT_THAT(curve.trace().marks(), ElementsAre(1, 2));
}

TEST(ResumedCurve, GoesOnWhereStepsStartAgainWithEachEpoch) {
  const std::vector<CurvePoint> stored{{10, 9}, {20, 8}, {30, 7}};
  Continuation continuation(stored, {.step = 10, .epoch = 1}, {.step = 10, .epoch = 2});
  MetricReading again{.point = {10, 7}, .position = {.step = 10, .epoch = 2}};
  MetricReading next{.point = {20, 6}, .position = {.step = 20, .epoch = 2}};
  EXPECT_TRUE(continuation.join(again).is_known);
  EXPECT_FALSE(continuation.join(next).is_known);
  EXPECT_EQ(next.point.step, 40);
}

}  // namespace
}  // namespace inspan

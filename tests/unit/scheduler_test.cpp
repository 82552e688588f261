#include "tuning/search/scheduler.h"

#include <cmath>

#include "support.h"
#include "tuning/loop/trial_curve.h"
#include "tuning/search/history.h"

namespace inspan {
namespace {

using enum Outcome::Kind;

Outcome flat(Outcome::Kind kind, double loss, int reports) {
  Outcome outcome{.kind = kind, .losses = {loss}};
  while (reports-- > 0) outcome.trace.add(loss);
  return outcome;
}

std::vector<const Outcome*> pointers_to(const std::vector<Outcome>& outcomes) {
  std::vector<const Outcome*> pointers;
  for (const auto& outcome : outcomes) pointers.push_back(&outcome);
  return pointers;
}

// The reports at which a trial with this loss would be pruned.
std::vector<int> verdicts(const Scheduler& scheduler, double loss, std::vector<Outcome> others,
                          int length = 27) {
  Outcome& own = others.emplace_back();
  const auto all = pointers_to(others);
  std::vector<int> reports;
  for (int report = 1; report <= length; ++report) {
    own.trace.add(loss);
    if (scheduler.decide(all.size() - 1, all) == Decision::stop) reports.push_back(report);
  }
  return reports;
}

TEST(Asha, LetsAThirdPassTheFirstRungAndAFifthTheOthers) {
  const Scheduler asha{.kind = Scheduler::Kind::asha};
  std::vector<Outcome> others;
  for (int loss = 1; loss <= 5; ++loss) others.push_back(flat(complete, loss, 27));
  EXPECT_THAT(verdicts(asha, 2.5, others), ElementsAre(1, 3, 9));
  EXPECT_THAT(verdicts(asha, NAN, others), ElementsAre(1, 3, 9));
  EXPECT_THAT(verdicts(asha, 1.5, others), ElementsAre(3, 9));
  EXPECT_THAT(verdicts(asha, 1, others), IsEmpty());
}

TEST(Asha, WaitsToLearnHowLongATrialIsUnlessItIsTold) {
  const std::vector others{flat(running, 1, 20)};
  EXPECT_THAT(verdicts({.kind = Scheduler::Kind::asha}, 2, others), IsEmpty());
  EXPECT_THAT(verdicts({.kind = Scheduler::Kind::asha, .reduction = 2, .first_rung = 4}, 2, others),
              ElementsAre(4, 8, 16));
}

TEST(Asha, DoesNotJudgeALongCurveByItsFirstReports) {
  const auto reports =
      verdicts({.kind = Scheduler::Kind::asha}, 2, {flat(complete, 1, 27'000)}, 27'000);
  ASSERT_EQ(reports.size(), 3);
  EXPECT_NEAR(reports.front(), 1000, 70);
}

TEST(Asha, PausesInPlaceOfStoppingWhereTrialsCanResume) {
  const Scheduler asha{.kind = Scheduler::Kind::asha, .can_resume = true};
  const auto decide = [&](double loss, int reports) {
    return asha.decide(1, pointers_to({flat(complete, 1, 27), flat(running, loss, reports)}));
  };
  EXPECT_EQ(decide(2, 3), Decision::pause);
  EXPECT_EQ(decide(2, 4), Decision::proceed);
  EXPECT_EQ(decide(0, 3), Decision::proceed);
}

TEST(Asha, ResumesAPausedTrialOnceEnoughOthersAreWorse) {
  const Scheduler asha{.kind = Scheduler::Kind::asha, .can_resume = true};
  std::vector trials{flat(complete, 1, 27), flat(paused, 3, 1), flat(paused, 2, 1)};
  EXPECT_EQ(asha.next(pointers_to(trials), true).kind, NextStep::Kind::start);
  trials.insert(trials.end(), 3, flat(paused, 4, 1));
  EXPECT_EQ(asha.next(pointers_to(trials), true).kind, NextStep::Kind::resume);
  EXPECT_EQ(asha.next(pointers_to(trials), true).trial, 2);
}

TEST(Median, ComparesWithCompleteTrialsAndSparesTheLastReport) {
  const Scheduler median{.kind = Scheduler::Kind::median};
  std::vector others{flat(complete, 1, 3), flat(complete, 2, 3), flat(pruned, 0, 3)};
  EXPECT_THAT(verdicts(median, 9, others, 3), IsEmpty());
  others.push_back(flat(complete, 3, 3));
  EXPECT_THAT(verdicts(median, 2.1, others, 3), ElementsAre(1, 2));
  EXPECT_THAT(verdicts(median, 2, others, 3), IsEmpty());
}

TEST(Trace, StaysSmall) {
  EXPECT_LT(flat(complete, 1, 1'000'000).trace.marks().size(), 250);
}

TEST(History, APrunedTrialOutranksALongerOneThatWasBehindIt) {
  History history(space_of({"uniform(0,1)"}));
  for (const auto& outcome : {flat(complete, 9, 5), flat(complete, 1, 5), flat(pruned, 2, 1),
                              flat(pruned, 10, 3), flat(failed, 0, 5)}) {
    history.add({0}, outcome);
  }
  EXPECT_THAT(history.best_first(), ElementsAre(1, 2, 0, 3));
}

TEST(TrialCurve, JudgesAStepOnlyByItsLastValue) {
  std::vector<float> judged;
  TrialCurve curve({}, [&](const Trace& trace) {
    return judged.emplace_back(trace.marks().back()) > 100 ? Decision::stop : Decision::proceed;
  });
  StepPattern pattern = StepPattern::unknown;
  for (const CurvePoint point : {CurvePoint{0, 900}, {0, 5}, {1, 800}, {1, 4}, {2, 700}})
    curve.add({point}, pattern);
  EXPECT_THAT(judged, ElementsAre(5, 4));
  EXPECT_FALSE(curve.is_pruned());
}

TEST(TrialCurve, ItsBestSurvivesALaterNan) {
  TrialCurve curve({.objectives = {{.direction = Direction::maximize}}, .keeps_best = true},
                   [](const Trace&) { return Decision::proceed; });
  StepPattern pattern = StepPattern::once;
  for (const CurvePoint point : {CurvePoint{0, NAN}, {1, 3}, {2, 2}, {3, NAN}})
    curve.add({point}, pattern);
  EXPECT_EQ(curve.result().value_or(MetricReading()).point.step, 1);
}

}  // namespace
}  // namespace inspan

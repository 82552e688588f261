#include "tuning/loop/search_plan.h"

#include "support.h"

namespace inspan {
namespace {

using enum SearchPlan::Outage;

class Plan : public testing::Test {
 protected:
  Instant start = Instant() + 1h;
  SearchPlan plan{4, 10min, 30s, start};
  StudyState study{.total = 10};
};

TEST_F(Plan, StartsWhatTheTotalAndItsOwnParallelismLeaveRoomFor) {
  EXPECT_EQ(plan.leases_wanted(study, {}, start), 4);
  EXPECT_EQ(plan.leases_wanted(study, {.active = 3, .ended = 1}, start), 1);
  study.counts = {.finished = 5, .running = 3};
  EXPECT_EQ(plan.leases_wanted(study, {}, start), 2);
  study.counts.finished = 12;
  EXPECT_EQ(plan.leases_wanted(study, {}, start), 0);
}

TEST_F(Plan, StartsNothingWhilePythonWarmsOrTheDiskIsFull) {
  EXPECT_EQ(plan.leases_wanted(study, {.is_warming = true}, start), 0);
  plan.delay_starts(start + 1s);
  EXPECT_EQ(plan.leases_wanted(study, {}, start), 0);
  EXPECT_EQ(plan.next_change(study, {}, start), start + 1s);
  EXPECT_EQ(plan.leases_wanted(study, {}, start + 1s), 4);
}

TEST_F(Plan, AnExhaustedSpaceStillRunsTheWaitingTrialsThatItCan) {
  study = {.total = 10, .counts = {.waiting = 1}, .is_exhausted = true, .unusable = 1};
  EXPECT_TRUE(plan.is_over(study, {}));
  study.counts.waiting = 2;
  EXPECT_FALSE(plan.is_over(study, {}));
  EXPECT_GT(plan.leases_wanted(study, {}, start), 0);
}

TEST_F(Plan, WaitsForOtherWorkersUnlessTheFirstTrialsAllFailed) {
  study.counts = {.finished = 9, .running = 1};
  EXPECT_FALSE(plan.is_over(study, {}));
  EXPECT_EQ(plan.next_commit(study, {}), start + SearchPlan::idle_interval);
  study.holds_back = true;
  EXPECT_TRUE(plan.is_over(study, {}));
  EXPECT_FALSE(plan.is_over(study, {.ended = 1}));
}

TEST_F(Plan, CommitsAResultAtOnceACurveSoonAndAHeartbeatRarely) {
  EXPECT_EQ(plan.next_commit(study, {.active = 1, .ended = 1}), start);
  EXPECT_EQ(plan.next_commit(study, {.active = 1, .has_unstored = true}), start + 2s);
  EXPECT_EQ(plan.next_commit(study, {.active = 1}), start + 30s);
}

TEST_F(Plan, TimesOutOnceAndEndsWhenItsTrialsHave) {
  EXPECT_FALSE(plan.times_out(start + 9min));
  EXPECT_TRUE(plan.times_out(start + 10min));
  EXPECT_FALSE(plan.times_out(start + 11min));
  EXPECT_EQ(plan.leases_wanted(study, {}, start + 11min), 0);
  EXPECT_FALSE(plan.is_over(study, {.active = 1}));
  EXPECT_TRUE(plan.is_over(study, {}));
}

TEST_F(Plan, GivesUpAResultOnlyWhenToldTwice) {
  const RunState holding{.ended = 1, .has_results = true};
  EXPECT_EQ(plan.commit_failed(holding, start), brief);
  EXPECT_EQ(plan.next_commit(study, holding), start + SearchPlan::retry_interval);
  plan.stop(false);
  EXPECT_EQ(plan.commit_failed(holding, start + 24h), lasting);
  EXPECT_EQ(plan.commit_failed({.ended = 1}, start + 24h), give_up);
  plan.stop(true);
  EXPECT_EQ(plan.commit_failed(holding, start + 24h), give_up);
}

TEST_F(Plan, IsNotOverWhileItCannotSeeTheStudy) {
  study.counts.finished = 10;
  plan.commit_failed({}, start);
  EXPECT_FALSE(plan.is_over(study, {}));
  plan.committed(start + 1s);
  EXPECT_TRUE(plan.is_over(study, {}));
}

}  // namespace
}  // namespace inspan

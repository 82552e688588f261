#include "tuning/loop/failure_triage.h"

#include "support.h"

namespace inspan {
namespace {

class Triage : public testing::Test {
 protected:
  // Each takes a second, and starts after the last one has ended.
  void end(TrialFate::Kind kind, int device, const std::string& cause = "") {
    pass(1s);
    triage_.trial_ended({.kind = kind,
                         .id = next_id_++,
                         .devices = {device},
                         .started = now_ - 1s,
                         .ended = now_,
                         .cause = cause});
  }
  void succeed(int device) { end(TrialFate::Kind::succeeded, device); }
  void fail_thrice(int device, const std::string& cause) {
    for (int i = 0; i < 3; ++i) end(TrialFate::Kind::failed, device, cause);
  }
  std::optional<Control> control(int device, const std::string& failure) {
    triage_.start_control({device});
    pass(1s);
    return triage_.control_ended(failure);
  }
  void pass(Clock::duration time) {
    triage_.observe({.has_good_trial = true, .now = now_ += time});
  }

  Instant now_ = Instant() + 1h;
  std::int64_t next_id_ = 0;
  FailureTriage triage_{{0, 1, 2, 3}, 1, "GPU", now_};
};

TEST_F(Triage, ScatteredFailuresCountAndCostNoControl) {
  for (int round = 0; round < 20; ++round) {
    succeed(round % 4);
    end(TrialFate::Kind::failed, round % 4, "diverged");
    succeed(round % 4);
    EXPECT_FALSE(triage_.wants_lease());
  }
  EXPECT_THAT(triage_.take_news().excused, IsEmpty());
}

TEST_F(Triage, ABurstCountsIfItsLastTrialFailsAgainWhereAGoodOnePasses) {
  succeed(0);
  fail_thrice(0, "out of memory at 512");
  ASSERT_TRUE(triage_.wants_lease());
  EXPECT_EQ(control(0, "").value_or(Control()).failed_trial, 3);
  EXPECT_FALSE(triage_.control_ended("out of memory at 512"));
  EXPECT_THAT(triage_.take_news().excused, IsEmpty());
  // The cause is now known to be the configurations' own.
  fail_thrice(0, "out of memory at 1024");
  EXPECT_FALSE(triage_.is_undecided());
}

TEST_F(Triage, ABurstWhoseCauseHasPassedIsRunAgain) {
  succeed(0);
  fail_thrice(0, "stale file handle");
  ASSERT_TRUE(control(0, ""));
  triage_.control_ended("");
  const auto news = triage_.take_news();
  EXPECT_THAT(news.excused, ElementsAre(1, 2, 3));
  EXPECT_THAT(news.warnings, ElementsAre(HasSubstr("stale file handle")));
}

TEST_F(Triage, ADeviceIsSetAsideOnlyOnceTrialsHaveSucceededElsewhereAndIsTriedAgainLater) {
  succeed(0);
  fail_thrice(2, "ECC error");
  control(2, "ECC error");
  EXPECT_THAT(triage_.take_news().excused, ElementsAre(1, 2, 3));
  EXPECT_FALSE(triage_.trusts({2}));
  succeed(1);
  control(2, "ECC error");
  EXPECT_THAT(triage_.take_news().warnings, ElementsAre(HasSubstr("GPU 2 is set aside")));
  pass(9min);
  EXPECT_THAT(triage_.avoided(), ElementsAre(2));
  EXPECT_FALSE(triage_.holds_back());
  pass(2min);
  EXPECT_THAT(triage_.avoided(), IsEmpty());
  control(2, "");
  EXPECT_TRUE(triage_.trusts({2}));
}

TEST_F(Triage, ABreakEverywhereIsWaitedForAsLongAsTheSearchHadRun) {
  pass(20min);
  succeed(0);
  for (const int device : {0, 1, 2, 3}) end(TrialFate::Kind::failed, device, "disk full");
  EXPECT_TRUE(triage_.holds_back());
  control(3, "disk full");
  pass(19min);
  control(3, "disk full");
  EXPECT_FALSE(triage_.verdict());
  pass(2min);
  control(3, "disk full");
  EXPECT_THAT(triage_.verdict().value_or(""), HasSubstr("disk full"));
}

TEST_F(Triage, AControlThatFailsInAnotherWayShowsNothing) {
  succeed(0);
  fail_thrice(0, "rank 0 failed: OutOfMemoryError: CUDA");
  control(0, "rank 0 failed: FileExistsError: runs/lr0.1");
  EXPECT_THAT(triage_.take_news().excused, IsEmpty());
  EXPECT_TRUE(triage_.trusts({0}));
  EXPECT_FALSE(triage_.is_undecided());
}

TEST_F(Triage, DivergenceAndCausesThatComeAndGoNeedALongerBurst) {
  succeed(0);
  fail_thrice(0, "loss is nan");
  EXPECT_FALSE(triage_.is_undecided());
  for (int round = 0; round < 3; ++round) {
    succeed(0);
    end(TrialFate::Kind::failed, 0, "the environment crashed");
  }
  succeed(0);
  fail_thrice(0, "the environment crashed");
  EXPECT_FALSE(triage_.is_undecided());
}

TEST_F(Triage, ATrialThatCouldNotStartIsExcusedAtOnce) {
  end(TrialFate::Kind::not_started, 0, "Too many open files");
  EXPECT_THAT(triage_.take_news().excused, ElementsAre(0));
  EXPECT_TRUE(triage_.holds_back());
  pass(1s);
  EXPECT_FALSE(triage_.holds_back());
}

}  // namespace
}  // namespace inspan

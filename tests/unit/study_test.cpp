#include "study/study.h"

#include "study/distribution.h"
#include "study/location.h"
#include "study/trial_store.h"
#include "study/worker.h"
#include "support.h"
#include "tune/identity.h"

namespace inspan {
namespace {

class StudyTest : public testing::Test {
 protected:
  Study open(StartMode mode = StartMode::automatic) {
    return open_study(database, "s", definition, mode);
  }

  TemporaryFolder folder;
  Database database{folder.path() / "studies.db", [](auto) { return false; }};
  StudyDefinition definition{.metric = "loss",
                             .space = space_of({"a=uniform(0,1)", "b=choice(x,2)"})};
};

TEST_F(StudyTest, AfterAFreshStartTheNewestOneResumes) {
  EXPECT_FALSE(open().resumed);
  EXPECT_EQ(open(StartMode::fresh).name, "s-2");
  EXPECT_EQ(open().name, "s-2");
}

TEST_F(StudyTest, EveryDifferenceIsNamed) {
  TrialStore store(database, open().id, definition.space);
  store.finish(store.add(0), {.value = 1});
  definition = {.direction = Direction::maximize,
                .metric = "acc",
                .space = space_of({"a=uniform(0,2)", "c=int(1,2)"})};
  const auto message = error_from([&] { open(); });
  for (const char* part : {"was minimize, and is now maximize", "was loss, and is now acc",
                           "\"a\" was uniform(0,1), and is now uniform(0,2)",
                           "\"b\" was choice(x,2), and is now missing", "\"c\" is new: int(1,2)"}) {
    EXPECT_THAT(message, HasSubstr(part));
  }
}

TEST_F(StudyTest, ANewStudyNeverTakesOverAnOldFolder) {
  folder.write("s/trial-0/checkpoint", "");
  EXPECT_EQ(open().folder.filename(), "s.2");
}

TEST_F(StudyTest, ATrialThatWasGivenToAnotherWorkerIsNoLongerTheFirsts) {
  TrialStore store(database, open().id, definition.space);
  const auto id = store.add(0);
  store.start(id, {.point = {0.5, 1}, .worker = "first"});
  EXPECT_TRUE(store.is_run_by(id, "first"));
  store.requeue(id);
  EXPECT_FALSE(store.is_run_by(id, "first"));
  EXPECT_EQ(store.load(id).point, (Point{0.5, 1}));
  store.start(id, {.point = {0.5, 1}, .worker = "second"});
  EXPECT_FALSE(store.is_run_by(id, "first"));
}

TEST_F(StudyTest, AWorkerOnThisHostIsAliveByItsLockHoweverOldItsHeartbeat) {
  const Study study = open();
  Worker us(database, study);
  std::optional<Worker> other(std::in_place, database, study);
  const WallTime now = WallClock::now();
  other->beat(now);
  EXPECT_EQ(us.roll_call(now).size(), 2);
  EXPECT_EQ(us.roll_call(now + 24h).size(), 2);
  other.reset();
  EXPECT_THAT(us.roll_call(now), ElementsAre(us.id()));
}

TEST_F(StudyTest, AWorkerOnAnotherHostIsAliveWhileItsHeartbeatMovesWhateverItsClockSays) {
  const Study study = open();
  Worker us(database, study);
  database.query("INSERT INTO inspan_workers VALUES ('far', ?, 'elsewhere', 'boot', 1)",
                 {study.id});
  WallTime now = WallClock::now();
  const auto is_alive_after = [&](int beats) {
    for (int i = 0; i < beats; ++i) {
      us.roll_call(now);
      us.beat(now += Worker::heartbeat_interval);
    }
    return us.roll_call(now).contains("far");
  };
  EXPECT_TRUE(is_alive_after(3));
  database.query("UPDATE inspan_workers SET heartbeat = 2 WHERE worker_id = 'far'");
  EXPECT_TRUE(is_alive_after(3));
  us.beat(now += 1h);  // the database was locked for everyone
  EXPECT_TRUE(is_alive_after(3));
  EXPECT_FALSE(is_alive_after(1));
}

TEST(Distribution, AChoiceIsStoredAsANumberWhereItIsOne) {
  const auto stored = to_distribution(space_of({"choice(32,1e-3,adam,'7',nan)"}).front());
  EXPECT_EQ(dump_json(stored["attributes"]["choices"]), R"([32,0.001,"adam","7","nan"])");
}

TEST(Storage, IsAUrlOrAPath) {
  EXPECT_EQ(parse_storage("sqlite:///a.db"), "a.db");
  EXPECT_EQ(parse_storage("sqlite:////x/a.db"), "/x/a.db");
  EXPECT_EQ(parse_storage("x/a.db"), "x/a.db");
  EXPECT_THAT(error_from([] { parse_storage("sqlite://a.db"); }), HasSubstr("three slashes"));
  EXPECT_EQ(error_from([] { parse_storage("mysql://me:secret@host/db"); }),
            "--storage does not support mysql; use sqlite:///FILE or a path");
}

TEST(Identity, TheDefaultNameNeverChangesBetweenReleases) {
  const StudyDefinition definition{.metric = "loss",
                                   .command = {"python", "a/train.py", "x=int(1,2)"}};
  EXPECT_EQ(default_study_name(definition, "/home/a", 2), "train-ebe5d145");
}

}  // namespace
}  // namespace inspan

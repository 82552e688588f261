#include <thread>

#include "machine/os/process.h"
#include "support.h"
#include "tuning/search/distribution.h"
#include "tuning/study/catalog.h"
#include "tuning/study/trial_reader.h"
#include "tuning/study/trial_store.h"
#include "tuning/study/worker.h"

namespace inspan {
namespace {

class StorageContract : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    // A server's studies get their folders in the working folder.
    std::filesystem::current_path(folder.path());
    if (GetParam() == "postgresql") {
      ASSERT_TRUE(control_server("start"));
      location = parse_storage("postgresql://lab@/postgres?host=" + folder.path().string());
    }
    connection = connect();
  }
  void TearDown() override {
    connection.reset();
    std::filesystem::current_path("/");
    if (location.is_server()) control_server("immediate");
  }

  bool control_server(const std::string& action) const {
    return wait_for(spawn({.program = TESTS_FOLDER "/postgres",
                           .arguments = {"postgres", action, folder.path()},
                           .environment = current_environment()}))
        .succeeded();
  }
  std::unique_ptr<Database> connect(bool is_patient = false) const {
    return open_database(location, Access::write, [=](auto) { return is_patient; });
  }
  Database& database() const { return *connection; }
  Study open(StartMode mode = StartMode::automatic) {
    return open_study(database(), "s", definition, mode);
  }
  Trial load(const Study& study, std::int64_t id) const {
    TrialReader reader(database(), study.id, definition.space);
    Trial trial = reader.load({id}).front();
    reader.read_curves({id}, [&](auto /*id*/, CurvePoint point) { trial.curve.push_back(point); });
    return trial;
  }

  TemporaryFolder folder;
  Location location{.file = folder.path() / "studies.db"};
  std::unique_ptr<Database> connection;
  StudyDefinition definition{.objectives = {{"loss"}},
                             .space = space_of({"a=uniform(0,1)", "b=choice(x,2)"})};
};

INSTANTIATE_TEST_SUITE_P(, StorageContract, testing::Values("sqlite", "postgresql"),
                         [](const auto& test) { return test.param; });

TEST_P(StorageContract, AfterAFreshStartTheNewestOneResumes) {
  EXPECT_FALSE(open().resumed);
  EXPECT_EQ(open(StartMode::fresh).name, "s-2");
  EXPECT_EQ(open().name, "s-2");
}

TEST_P(StorageContract, ATrialKeepsAValueForEachObjective) {
  definition.objectives = {{"loss"}, {"speed", Direction::maximize}};
  const Study study = open();
  TrialStore store(database(), study.id);
  store.finish(store.add(0), {.state = TrialState::complete, .values = {0.5, 80}});
  const StudyResults results =
      read_results(database(), all_studies(database()).front(), CurveDetail::none);
  EXPECT_THAT(results.trials.front().values, ElementsAre(0.5, 80));
  EXPECT_EQ(results.study.objectives.back().metric, "speed");
  EXPECT_EQ(results.study.objectives.back().direction, Direction::maximize);
  definition.objectives.pop_back();
  EXPECT_THAT(error_from([&] { open(); }), HasSubstr("was minimize and maximize, and is now"));
}

TEST_P(StorageContract, EveryDifferenceIsNamed) {
  TrialStore store(database(), open().id);
  store.finish(store.add(0), {.state = TrialState::complete, .values = {1}});
  definition = {.objectives = {{"acc", Direction::maximize}},
                .space = space_of({"a=uniform(0,2)", "c=int(1,2)"})};
  const auto message = error_from([&] { open(); });
  for (const char* part : {"was minimize, and is now maximize", "was loss, and is now acc",
                           "\"a\" was uniform(0,1), and is now uniform(0,2)",
                           "\"b\" was choice(x,2), and is now missing", "\"c\" is new: int(1,2)"}) {
    EXPECT_THAT(message, HasSubstr(part));
  }
}

TEST_P(StorageContract, AWorkerOnThisHostIsAliveByItsLockHoweverOldItsHeartbeat) {
  const Study study = open();
  Worker us(database(), study);
  std::optional<Worker> other(std::in_place, database(), study);
  const Instant now = Clock::now();
  other->beat(now);
  EXPECT_EQ(us.live_workers(now).size(), 2);
  EXPECT_EQ(us.live_workers(now + 24h).size(), 2);
  other.reset();
  EXPECT_THAT(us.live_workers(now), ElementsAre(us.id()));
}

TEST_P(StorageContract, AWorkerOnAnotherHostIsAliveWhileItsHeartbeatMovesWhateverItsClockSays) {
  const Study study = open();
  Worker us(database(), study);
  database().query("INSERT INTO inspan_workers VALUES ('far', ?, 'elsewhere', 'boot', 1)",
                   {study.id});
  Instant now = Clock::now();
  const auto is_alive_after = [&](int beats) {
    for (int i = 0; i < beats; ++i) {
      us.live_workers(now);
      us.beat(now += Worker::heartbeat_interval);
    }
    return us.live_workers(now).contains("far");
  };
  EXPECT_TRUE(is_alive_after(3));
  database().query("UPDATE inspan_workers SET heartbeat = 2 WHERE worker_id = 'far'");
  EXPECT_TRUE(is_alive_after(3));
  us.beat(now += 1h);  // the database was locked for everyone
  EXPECT_TRUE(is_alive_after(3));
  us.missed_beat();
  us.beat(now);
  EXPECT_TRUE(is_alive_after(3));
  EXPECT_FALSE(is_alive_after(1));
}

TEST_P(StorageContract, TheCopiesOfOneLaunchStartAfreshOnlyOnce) {
  open();
  definition.launch = "7.0";
  EXPECT_EQ(open(StartMode::fresh).name, "s-2");
  EXPECT_EQ(open(StartMode::fresh).name, "s-2");
  definition.launch = "7.1";
  EXPECT_EQ(open(StartMode::fresh).name, "s-3");
}

TEST_P(StorageContract, ANewStudyNeverTakesOverAnOldFolder) {
  make_folders(location.home() / location.studies_folder() / "s");
  EXPECT_EQ(open().folder.filename(), "s.2");
}

TEST_P(StorageContract, ATrialComesBackExactlyAsItWasStored) {
  const Study study = open();
  TrialStore store(database(), study.id);
  const Json attributes{{"'; DROP TABLE trials; -- ?", {1, "é\n"}}, {"accuracy", 0.1 + 0.2}};
  const auto id = store.add(0);
  store.start(id, {.worker = "w", .host = "h", .devices = "0,1"});
  store.describe(id, settings_at(definition.space, {0.1 + 0.2, 1}), "again");
  store.report(id, std::vector<CurvePoint>{{0, NAN}, {1, 5}, {2, -INFINITY}, {1, 5e-324}});
  store.finish(id, {.state = TrialState::pruned, .values = {INFINITY}, .attributes = attributes});

  const Trial trial = load(study, id);
  EXPECT_EQ(trial.state, TrialState::pruned);
  EXPECT_EQ(trial.point, (Point{0.1 + 0.2, 1}));
  EXPECT_EQ(trial.value(), INFINITY);
  EXPECT_EQ(trial.attributes, attributes);
  EXPECT_EQ((Words{trial.host, trial.devices, trial.reproduce}), (Words{"h", "0,1", "again"}));
  EXPECT_LT(std::chrono::abs(WallClock::now() - trial.started.value_or(WallTime())), 10min);
  ASSERT_EQ(trial.curve.size(), 3);
  EXPECT_TRUE(std::isnan(trial.curve[0].value));
  EXPECT_EQ(trial.curve[1].value, 5e-324);
  EXPECT_EQ(trial.curve[2].value, -INFINITY);
  EXPECT_EQ(overview_of(database(), all_studies(database()).front()).counts[TrialState::pruned], 1);
}

TEST_P(StorageContract, ATrialThatWasGivenToAnotherWorkerIsNoLongerTheFirsts) {
  const Study study = open();
  TrialStore store(database(), study.id);
  const auto id = store.add(0);
  store.start(id, {.proposal = {{"a", 0.5}}, .worker = "first"});
  store.describe(id, settings_at(definition.space, {0.5, 1}), "");
  EXPECT_EQ(store.state_under(id, "first"), TrialState::running);
  store.requeue(id);
  EXPECT_EQ(store.state_under(id, "first"), std::nullopt);
  EXPECT_EQ(load(study, id).point, (Point{0.5, 1}));
  EXPECT_EQ(load(study, id).proposal, (Json{{"a", 0.5}}));
  store.start(id, {.worker = "second"});
  store.finish(id, {.failure = "no"});
  EXPECT_EQ(store.state_under(id, "first"), std::nullopt);
  EXPECT_EQ(store.state_under(id, "second"), TrialState::fail);
}

TEST_P(StorageContract, ATransactionThatThrowsLeavesNothing) {
  const Study study = open();
  const auto work = [&] {
    TrialStore(database(), study.id).add(0);
    throw Error("stop");
  };
  EXPECT_EQ(error_from([&] { database().transaction(study.id, work); }), "stop");
  EXPECT_THAT(TrialReader(database(), study.id).ids_after(0), IsEmpty());
}

TEST_P(StorageContract, ALockedStudyIsUnavailableForNowAndCanStillBeRead) {
  const Study study = open();
  const auto other = connect();
  database().transaction(study.id, [&] {
    EXPECT_THROW(other->transaction(study.id, [] {}), StorageUnavailable);
    other->snapshot([&] { EXPECT_EQ(all_studies(*other).size(), 1); });
  });
  EXPECT_NO_THROW(other->transaction(study.id, [] {}));
}

TEST_P(StorageContract, WorkersThatStartTogetherShareOneStudyAndNeverTakeOneNumber) {
  const auto work = [&] {
    const auto own = connect(true);
    const Study study = open_study(*own, "s", definition, StartMode::automatic);
    const auto add = [&] {
      TrialStore(*own, study.id).add(std::ssize(TrialReader(*own, study.id).ids_after(0)));
    };
    for (int i = 0; i < 10; ++i) own->insist([&] { own->transaction(study.id, add); });
  };
  {
    const std::array<std::jthread, 4> workers{std::jthread(work), std::jthread(work),
                                              std::jthread(work), std::jthread(work)};
  }
  ASSERT_EQ(all_studies(database()).size(), 1);
  const auto results = read_results(database(), all_studies(database()).front(), CurveDetail::none);
  ASSERT_EQ(results.trials.size(), 40);
  for (std::int64_t number = 0; const auto& trial : results.trials)
    EXPECT_EQ(trial.number, number++);
}

}  // namespace
}  // namespace inspan

#include "jobs/batch/batch_file.h"
#include "jobs/launch/idle_clock.h"
#include "machine/lease/claim_table.h"
#include "machine/lease/queue_order.h"
#include "machine/lease/queue_policy.h"
#include "machine/os/file_lock.h"
#include "support.h"
#include "tuning/loop/trial_packing.h"

namespace inspan {
namespace {

WallTime at(int seconds) {
  return from_unix_seconds(1000 + seconds);
}

// Each device has 40G. A share's size is negative if it came before time 0.
std::vector<DeviceState> shared_machine(const std::vector<std::vector<int>>& shares) {
  std::vector<DeviceState> states;
  for (const auto& sizes : shares) {
    const auto index = static_cast<int>(states.size());
    DeviceState& state = states.emplace_back(
        Device{.index = index, .uuid = std::to_string(index), .memory = 40 * gibibyte});
    for (const int size : sizes) {
      state.availability = Availability::leased;
      state.shares.push_back({{.since = at(size), .share = std::abs(size) * gibibyte}});
      state.shared += state.shares.back().lease.share;
    }
  }
  return states;
}

Ticket asking(std::size_t count, Bytes gibibytes = 0) {
  return {.since = at(0),
          .demand = {.count = count, .share = gibibytes * gibibyte},
          .pool = {"0", "1", "2"}};
}

std::string placed(const std::vector<std::vector<int>>& shares, const std::vector<Ticket>& ahead,
                   const Ticket& ticket) {
  return index_list(place(shared_machine(shares), ahead, ticket, [](auto&, auto&) { return 0; }));
}

TEST(Shares, GoToTheFullestDeviceThatHasRoom) {
  EXPECT_EQ(placed({{}, {10}, {25}}, {}, asking(1, 15)), "2");
  EXPECT_EQ(placed({{}, {10}, {25}}, {}, asking(1, 16)), "1");
  EXPECT_EQ(placed({{}, {10}, {25}}, {}, asking(1, 31)), "0");
  EXPECT_EQ(placed({{}, {10}, {25}}, {}, asking(2)), "");
}

TEST(Shares, AWaiterForWholeDevicesClosesOnlyAsManyAsItNeeds) {
  EXPECT_EQ(placed({{-20}, {-10}, {-5}}, {asking(1)}, asking(1, 5)), "1");
  EXPECT_EQ(placed({{-20}, {-10}, {-5}}, {asking(3)}, asking(1, 5)), "");
  EXPECT_EQ(placed({{-20}, {10}, {-5}}, {asking(1)}, asking(1, 25)), "2");
}

TEST(Shares, ALargeShareIsPassedOnlyWhileEarlierJobsAreInItsWay) {
  EXPECT_EQ(placed({{-20}}, {asking(1, 30)}, asking(1, 5)), "0");
  EXPECT_EQ(placed({{-10, 10}}, {asking(1, 30)}, asking(1, 5)), "");
}

TEST(ClaimTable, AdmitsWhatFitsAndOutlivesTheFolder) {
  const TemporaryFolder temporary;
  const Path folder = temporary.path() / "leases";
  make_folders(folder);
  const ClaimTable first(folder);
  ASSERT_TRUE(first.try_claim("GPU-1", 30 * gibibyte, 40 * gibibyte));
  std::filesystem::remove(folder);
  make_folders(folder);
  EXPECT_EQ(ClaimTable(folder).on("GPU-1").shared, 30 * gibibyte);
  EXPECT_FALSE(ClaimTable(folder).try_claim("GPU-1", 11 * gibibyte, 40 * gibibyte));
  EXPECT_FALSE(ClaimTable(folder).try_claim("GPU-1", 0, 40 * gibibyte));
  EXPECT_TRUE(ClaimTable(folder).try_claim("GPU-2", 0, 40 * gibibyte));
  make_folders(temporary.path() / "other");
  EXPECT_TRUE(ClaimTable(temporary.path() / "other").try_claim("GPU-1", 0, 0));
  for (const int fd : first.fds()) unlock_for_all(Fd(dup(fd)));
  EXPECT_TRUE(ClaimTable(folder).try_claim("GPU-1", 0, 0));
}

std::string order_of(std::vector<Ticket> queue, const std::map<uid_t, Turn>& turns) {
  put_in_order(queue, turns);
  std::string ids;
  for (const Ticket& ticket : queue) ids += ticket.id;
  return ids;
}

TEST(QueueOrder, ATurnMovesBackOnlyTheUsersLaterJobs) {
  const std::vector<Ticket> queue{{.id = "a", .owner = 1, .place = at(1), .rank = 10},
                                  {.id = "b", .owner = 1, .place = at(2), .rank = 30},
                                  {.id = "X", .owner = 2, .place = at(3), .rank = 1},
                                  {.id = "o", .owner = 1, .place = at(4)}};
  EXPECT_EQ(order_of(queue, {}), "abXo");
  EXPECT_EQ(order_of(queue, {{1, {.rank = 5, .time = at(9)}}}), "Xoab");
  EXPECT_EQ(order_of(queue, {{1, {.rank = 20, .time = at(9)}}}), "aXob");
}

TEST(IdleClock, WarnsBeforeItEndsAJobAndDoesNotCountTimeWithoutLooks) {
  Instant now;
  IdleClock clock(4s, now);
  EXPECT_EQ(clock.look(false, now += 1h), IdleClock::Action::warn);
  EXPECT_EQ(clock.look(false, now += 500ms), IdleClock::Action::none);
  EXPECT_EQ(clock.look(true, now += 1s), IdleClock::Action::none);
  EXPECT_EQ(clock.look(false, now += 3s), IdleClock::Action::warn);
  EXPECT_EQ(clock.look(false, now += 1s), IdleClock::Action::end_job);
}

TEST(TrialPacking, IsLimitedByCoresAndBacksOffAfterRunningOutOfMemory) {
  const JobLoad light{
      .peak_memory = gibibyte, .capacity = 40 * gibibyte, .watched = 10s, .busy = 1s, .cores = 2};
  TrialPacking packing(8);
  EXPECT_EQ(packing.per_device(), 1);
  packing.observe(light);
  EXPECT_EQ(packing.per_device(), 4);
  packing.note_out_of_memory({.capacity = 40 * gibibyte, .most_jobs = 4});
  EXPECT_EQ(packing.per_device(), 3);
  for (int trial = 0; trial < 30; ++trial) packing.observe(light);
  EXPECT_EQ(packing.per_device(), 4);
}

TEST(BatchFile, FindsTheCommandsOfALineAndLeavesTheRestToTheShell) {
  const auto lines = parse_batch(
      "\n# c\ncd x &&\n  A='1 2' t.py $((1<<2)) 2>>'a log' &>/dev/null # c\nplain 'a;b' ;\n", "f");
  ASSERT_EQ(lines.size(), 2);
  EXPECT_EQ(lines[0].number, 3);
  EXPECT_EQ(lines[0].text, "cd x &&  A='1 2' t.py $((1<<2)) 2>>'a log' &>/dev/null");
  EXPECT_THAT(lines[0].commands[1].variables, ElementsAre("A=1 2"));
  EXPECT_EQ(lines[0].text.substr(lines[0].commands[1].start, 4), "t.py");
  EXPECT_FALSE(lines[0].is_plain);
  EXPECT_TRUE(lines[1].is_plain);
  EXPECT_THAT(lines[1].commands[0].words, ElementsAre("plain", "a;b"));
}

}  // namespace
}  // namespace inspan

#include "machine/lease/queue_policy.h"

#include "machine/lease/slots.h"
#include "support.h"

namespace inspan {
namespace {

const WallTime joined = from_unix_seconds(1000);

// One letter a device: free, busy, leased by an old job (before `joined`), or by a new one.
std::vector<DeviceState> machine(std::string_view letters) {
  std::vector<DeviceState> states;
  for (int index = 0; const char letter : letters) {
    DeviceState& state = states.emplace_back(Device{index, std::to_string(index), "A100"});
    ++index;
    if (letter == 'b') state.availability = Availability::busy;
    if (letter != 'o' && letter != 'n') continue;
    state.availability = Availability::leased;
    state.lease = LeaseRecord{.since = letter == 'o' ? joined - 1s : joined + 1s};
  }
  return states;
}

Ticket wanting(std::size_t count, Words pool = {"0", "1", "2", "3"}) {
  return {.since = joined, .demand = {.count = count}, .pool = std::move(pool)};
}

std::string given(const std::vector<DeviceState>& states, const std::vector<Ticket>& ahead,
                  const Ticket& ticket) {
  const auto distance = [](const Device& a, const Device& b) {
    return a.index / 2 == b.index / 2 ? 1 : 9;
  };
  return index_list(place(states, ahead, ticket, distance));
}

TEST(Placement, IsAllOrNothing) {
  EXPECT_EQ(given(machine("fofo"), {}, wanting(2)), "0,2");
  EXPECT_EQ(given(machine("fofb"), {}, wanting(3)), "");
}

TEST(Placement, AWaiterIsPassedWhileAnOlderJobOrAnOutsideProcessBlocksIt) {
  EXPECT_EQ(given(machine("offn"), {wanting(4)}, wanting(1)), "1");
  EXPECT_EQ(given(machine("bfff"), {wanting(4)}, wanting(1)), "1");
}

TEST(Placement, OnceOnlyThoseWhoPassedItAreInItsWayDevicesAreKeptForIt) {
  EXPECT_EQ(given(machine("fffn"), {wanting(4)}, wanting(1)), "");
  EXPECT_EQ(given(machine("oonf"), {wanting(2)}, wanting(1)), "");
}

TEST(Placement, NoMoreIsKeptThanTheWaiterCanUse) {
  EXPECT_EQ(given(machine("fnff"), {wanting(2, {"0", "1"})}, wanting(2)), "2,3");
  EXPECT_EQ(given(machine("ffoo"), {wanting(1)}, wanting(1)), "1");
}

TEST(Placement, AStoppedWaiterBlocksNobody) {
  Ticket stopped = wanting(4);
  stopped.stopped = true;
  EXPECT_EQ(given(machine("ffff"), {stopped}, wanting(1)), "0");
}

TEST(Placement, PrefersIdleDevicesThenOneModelThenCloseLinks) {
  EXPECT_EQ(given(machine("offf"), {}, wanting(2)), "2,3");
  auto mixed = machine("offf");
  mixed[3].device.name = "T4";
  EXPECT_EQ(given(mixed, {}, wanting(2)), "1,2");
  Ticket tolerant = wanting(2);
  tolerant.demand.allow_busy = true;
  EXPECT_EQ(given(machine("bfof"), {}, tolerant), "1,3");
}

TEST(Draining, TakesOnlyWhatAWaiterNeedsAndTheLeastLoadedFirst) {
  const std::vector<LeaseLoad> leases{{{"a"}, 3}, {{"b"}, 1}, {{"c"}, 2}};
  const auto drained = [&](const Ticket& waiter) { return leases_to_drain(leases, {&waiter, 1}); };
  EXPECT_THAT(drained({.pool = {"a", "b", "c"}}), ElementsAre(false, true, false));
  EXPECT_THAT(drained({.demand = {.count = 2}, .pool = {"a", "c"}}),
              ElementsAre(true, false, true));
  EXPECT_THAT(drained({.pool = {"z"}}), ElementsAre(false, false, false));
  EXPECT_THAT(drained({.pool = {"a"}, .stopped = true}), ElementsAre(false, false, false));
}

}  // namespace
}  // namespace inspan

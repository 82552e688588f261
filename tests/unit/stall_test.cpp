#include "jobs/diagnose/stall.h"

#include "jobs/diagnose/timeline.h"
#include "jobs/keeper/stall_policy.h"
#include "support.h"

namespace inspan {
namespace {

using Processes = std::vector<ProcessReading>;

const Frame collective{"/v/site-packages/torch/distributed/distributed_c10d.py", "9", "all_reduce"};
const Frame backward{"/v/site-packages/torch/autograd/graph.py", "8", "_engine_run_backward"};
const Frame own{"train.py", "7", "main"};

ProcessReading rank(int number, const std::vector<Frame>& stack, Seconds cpu = 0s) {
  return {.pid = 10 + number,
          .rank = number,
          .age = 1h,
          .has_peers = true,
          .cpu = cpu,
          .main_demand = cpu,
          .stack = stack,
          .phase = phase_of(stack)};
}

bool progresses(const Processes& processes, const std::vector<GpuReading>& gpus = {}) {
  const std::array samples{Sample{.elapsed = 1s, .processes = processes, .gpus = gpus}};
  return samples_without_progress(samples, assign_roles(samples)).empty();
}

GpuReading gpu(unsigned watts, unsigned traffic) {
  return {.sensors = {.utilization_percent = 100,
                      .power_watts = watts,
                      .power_limit_watts = 400,
                      .memory_traffic_percent = traffic}};
}

TEST(Stall, SpinningInACollectiveOrKeepingOthersInOneIsNoProgress) {
  EXPECT_FALSE(progresses({rank(0, {collective, own}), rank(1, {own})}));
  EXPECT_FALSE(progresses({rank(0, {collective, own}, 1s), rank(1, {own})}));
  EXPECT_FALSE(progresses({rank(0, {collective, own}, 1s), rank(1, {own}, 1s)}));
  EXPECT_FALSE(progresses({rank(0, {backward, own}), rank(1, {own}, 1s)}));
}

TEST(Stall, QuietWorkIsProgress) {
  EXPECT_TRUE(progresses({rank(0, {own}, 1s)}));
  EXPECT_TRUE(progresses({rank(0, {backward, own}, 1s), rank(1, {backward, own}, 1s)}));
  EXPECT_TRUE(progresses({rank(0, {collective}), {.pid = 2, .age = 1h, .cpu = 1s}}));
  EXPECT_TRUE(progresses({rank(0, {own}), {.pid = 2, .parent = 10, .age = 100ms}}));
  Processes in_a_library{rank(0, {collective}), rank(1, {own}, 1s)};
  in_a_library[1].has_new_stack = true;
  EXPECT_TRUE(progresses(in_a_library));
  Processes moved{rank(0, {own})};
  moved[0].was_active = true;
  EXPECT_TRUE(progresses(moved));
}

TEST(Stall, AGpuThatWorksIsProgressAndOneThatSpinsIsNone) {
  const Processes waiting{rank(0, {collective, own}), rank(1, {own})};
  EXPECT_TRUE(progresses(waiting, {gpu(80, 0), gpu(380, 60)}));
  GpuReading desktop = gpu(380, 60);
  desktop.occupancy = {.memory_used = 30 * mebibyte, .processes = std::vector<GpuProcess>()};
  EXPECT_FALSE(progresses(waiting, {desktop}));
  const Processes busy{rank(0, {own}, 1s), rank(1, {own}, 1s)};
  EXPECT_FALSE(progresses(busy, {gpu(80, 0), gpu(80, 0)}));
}

TEST(Stall, ItsLengthIsKnownBeyondTheSamplesThatAreKept) {
  Timeline timeline;
  for (int second = 0; second <= 500; ++second) {
    timeline.add({.time = Seconds(second),
                  .elapsed = 1s,
                  .processes = {rank(0, {own}, second <= 100 ? 1s : 0s)}});
  }
  EXPECT_EQ(timeline.time_without_progress(), 400s);
}

TEST(StallPolicy, WarnsOnceInEachStallAndEndsAtTheTimeout) {
  using enum StallPolicy::Action;
  const Instant start;
  StallPolicy policy({.stall = 10min, .stall_warning = 2min}, start);
  EXPECT_EQ(policy.sample_interval(), 12s);
  EXPECT_EQ(policy.judge(119s), none);
  EXPECT_EQ(policy.judge(2min), warn);
  EXPECT_EQ(policy.judge(3min), none);
  EXPECT_EQ(policy.judge(0s), none);
  EXPECT_EQ(policy.judge(2min), warn);
  EXPECT_EQ(policy.judge(10min), end_job);
  policy.excuse(start + 9min);
  EXPECT_EQ(policy.stalled_for(start, start + 10min), 1min);
}

TEST(Stall, TheRankOutsideTheCollectiveIsNamedAndEqualStacksAreShownOnce) {
  const Processes ranks{rank(0, {collective, own}), rank(1, {own}), rank(2, {collective, own})};
  EXPECT_EQ(describe_stall(ranks), R"(
rank 1 is not in a collective, and the others wait for it
rank 0, rank 2, waiting in a collective:
  torch/distributed/distributed_c10d.py:9 in all_reduce
  train.py:7 in main
rank 1:
  train.py:7 in main)");
}

}  // namespace
}  // namespace inspan

#include "jobs/diagnose/stall.h"

#include "support.h"

namespace inspan {
namespace {

using Samples = std::vector<ProcessSample>;

const Frame collective{"/v/site-packages/torch/distributed/distributed_c10d.py", "9", "all_reduce"};
const Frame own{"train.py", "7", "main"};

// Whether there is progress if nothing changes but that those at `busy` use a whole core.
bool progress(const Samples& before, const std::vector<int>& busy) {
  Samples after = before;
  for (const int i : busy) after[i].cpu_time += 1s;
  return made_progress(before, after, 1s);
}

TEST(Stall, SpinningInACollectiveIsNoProgress) {
  const Samples ranks{{.pid = 1, .rank = 0, .stack = {collective, own}},
                      {.pid = 2, .rank = 1, .stack = {own}}};
  EXPECT_FALSE(progress(ranks, {}));
  EXPECT_FALSE(progress(ranks, {0}));
  EXPECT_FALSE(progress(ranks, {0, 1}));
}

TEST(Stall, QuietWorkIsProgress) {
  const Samples one{{.pid = 1, .rank = 0, .stack = {own}}};
  EXPECT_TRUE(progress(one, {0}));
  EXPECT_TRUE(progress({one[0], {.pid = 2, .rank = 0}}, {1}));
  Samples moved = one;
  moved[0].stack[0].line = "8";
  EXPECT_TRUE(made_progress(one, moved, 1s));
  moved = one;
  moved[0].io_bytes = 1;
  EXPECT_TRUE(made_progress(one, moved, 1s));
}

TEST(Stall, TheRankOutsideTheCollectiveIsNamedAndEqualStacksAreShownOnce) {
  const Samples ranks{{.pid = 1, .rank = 0, .stack = {collective, own}},
                      {.pid = 2, .rank = 1, .stack = {own}},
                      {.pid = 3, .rank = 2, .stack = {collective, own}}};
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

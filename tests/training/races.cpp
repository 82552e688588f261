// Built with ThreadSanitizer, which fails the run on any race.

#include <numeric>
#include <random>
#include <thread>

#include <gmock/gmock.h>

#include "transport/shared_memory.h"

namespace inspan {
namespace {

using Values = std::vector<std::int32_t>;

Buffer buffer_over(Values& values) {
  return {reinterpret_cast<std::byte*>(values.data()), values.size(), Element::int32};
}

void run_ranks(int ranks, Clock::duration timeout,
               const std::function<void(Transport&, int)>& work) {
  const SegmentRendezvous rendezvous = thread_rendezvous();
  std::vector<std::jthread> threads;
  for (int rank = 0; rank < ranks; ++rank)
    threads.emplace_back(
        [&, rank] { work(*share_memory(rendezvous, "", rank, ranks, timeout), rank); });
}

// Rank r gives `round + r` everywhere.
void call_one(Transport& transport, int rank, int ranks, int kind, std::size_t count, int round) {
  Values own(count, round + rank);
  Values all(count * ranks, round + rank);
  const int sum = (round * ranks) + (ranks * (ranks - 1) / 2);
  const int previous = (rank + ranks - 1) % ranks;
  Values expected(count, round + rank);
  if (kind == 0) {
    transport.all_reduce(buffer_over(own), Reduce::sum);
    expected.assign(count, sum);
  } else if (kind == 1) {
    transport.broadcast(buffer_over(own), round % ranks);
    expected.assign(count, round + (round % ranks));
  } else if (kind == 2) {
    transport.all_gather(buffer_over(own), buffer_over(all).data);
    EXPECT_EQ(std::accumulate(all.begin(), all.end(), std::size_t{0}), sum * count);
  } else if (kind == 3) {
    transport.reduce_scatter(buffer_over(all).data, buffer_over(own), Reduce::sum);
    expected.assign(count, sum);
  } else {
    transport.exchange(Message{buffer_over(expected), (rank + 1) % ranks},
                       Message{buffer_over(own), previous});
    expected.assign(count, round + previous);
  }
  EXPECT_TRUE(own == expected) << kind << " of " << count;
}

TEST(SharedMemory, AnySequenceOfCallsIsFreeOfRaces) {
  for (const int ranks : {2, 3, 8}) {
    run_ranks(ranks, 2min, [&](Transport& transport, int rank) {
      std::seed_seq seed{ranks};
      std::mt19937 random(seed);
      for (int round = 0; round < 400 / ranks; ++round) {
        const std::size_t count = random() % (round % 16 == 0 ? 300'000 : 9000);
        call_one(transport, rank, ranks, static_cast<int>(random() % 5), count, round);
      }
      const auto half = transport.split(rank < 2 ? std::vector{0, 1} : std::vector{rank});
      if (half) call_one(*half, rank, 2, 0, 5000, 0);
    });
  }
}

TEST(SharedMemory, ADeadlineNamesWhoIsLateAndEndsEveryWait) {
  run_ranks(3, 200ms, [](Transport& transport, int rank) {
    Values values(1);
    const auto call = [&] {
      rank == 2 ? transport.exchange({}, Message{buffer_over(values), 0}) : transport.barrier();
    };
    EXPECT_THAT(call,
                testing::ThrowsMessage<std::runtime_error>(testing::ContainsRegex(
                    "waited 0.2s for ranks? ([0-2], )?[02] in (barrier|receive of 1 int32)")));
  });
}

}  // namespace
}  // namespace inspan

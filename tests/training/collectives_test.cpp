// The contract of every back end. The system tests run it under each launcher too.

#include "support.h"

namespace inspan::test {
namespace {

constexpr std::array reducible{at::kFloat, at::kDouble, at::kHalf, at::kBFloat16, at::kChar,
                               at::kByte,  at::kInt,    at::kLong, at::kBool};
// Around the sizes at which shared memory changes its method, or fills a slot or a ring.
constexpr std::array<std::int64_t, 7> lengths{0, 1, 131, 4096, 4097, 65'537, 300'001};

// 0 to 3, so that any dtype holds their sums and products exactly.
at::Tensor input_of(int rank, std::int64_t length, at::ScalarType dtype = at::kFloat) {
  return (noise({length}, rank).abs() * 2).floor().clamp_max(3).to(dtype);
}

at::Tensor inputs_of_all(const World& world, std::int64_t length, at::ScalarType dtype) {
  std::vector<at::Tensor> all;
  for (int rank = 0; rank < world.size(); ++rank) all.push_back(input_of(rank, length, dtype));
  return at::stack(all);
}

at::Tensor reduced(const at::Tensor& all, Reduce op) {
  const at::Tensor wide = all.to(at::kDouble);
  const std::array results{wide.sum(0), wide.mean(0), wide.prod(0), wide.amin(0), wide.amax(0)};
  return results.at(static_cast<int>(op)).to(all.scalar_type());
}

TEST(Contract, AllReduceGivesEachReductionOfEachDtype) {
  on_each_world([](const World& world) {
    for (const auto dtype : reducible) {
      for (const Reduce op :
           {Reduce::sum, Reduce::mean, Reduce::product, Reduce::min, Reduce::max}) {
        if (op == Reduce::mean && !at::isFloatingType(dtype)) continue;
        for (const std::int64_t length : {131, 20'011}) {
          const at::Tensor tensor = input_of(world.rank(), length, dtype).to(world.device());
          world.all_reduce(tensor, op);
          const double slack = op != Reduce::mean ? 0 : tensor.element_size() == 2 ? 2e-2 : 1e-6;
          EXPECT_TRUE(
              tensor.cpu().allclose(reduced(inputs_of_all(world, length, dtype), op), slack))
              << dtype << " " << static_cast<int>(op);
        }
      }
    }
  });
}

TEST(Contract, AllReduceGivesTheSameBitsOnEveryRankAtEverySize) {
  on_each_world([](const World& world) {
    for (const std::int64_t length : lengths) {
      const at::Tensor tensor = noise({length}, world.rank()).to(world.device());
      world.all_reduce(tensor);
      at::Tensor expected = at::zeros({length});
      for (int rank = 0; rank < world.size(); ++rank) expected += noise({length}, rank);
      EXPECT_TRUE(tensor.cpu().allclose(expected, 1e-5, 1e-5)) << length;
      if (length > 0) expect_same_on_all_ranks(tensor, world);
    }
  });
}

TEST(Contract, BroadcastAndAllGatherMoveAnyDtype) {
  on_each_world([](const World& world) {
    for (const auto dtype : {at::kFloat, at::kBFloat16, at::kShort, at::kBool, at::kComplexFloat}) {
      for (const std::int64_t length : lengths) {
        const int root = static_cast<int>(length % world.size());
        const at::Tensor tensor = input_of(world.rank(), length, dtype).to(world.device());
        EXPECT_TRUE(world.all_gather(tensor).cpu().equal(inputs_of_all(world, length, dtype)));
        world.broadcast(tensor, root);
        EXPECT_TRUE(tensor.cpu().equal(input_of(root, length, dtype))) << dtype << length;
      }
    }
  });
}

TEST(Contract, ReduceScatterGivesEachRankItsPart) {
  on_each_world([](const World& world) {
    for (const auto dtype : {at::kFloat, at::kHalf, at::kLong}) {
      for (const std::int64_t length : lengths) {
        const std::int64_t total = length * world.size();
        const at::Tensor part =
            world.reduce_scatter(input_of(world.rank(), total, dtype).to(world.device()));
        const at::Tensor sum = reduced(inputs_of_all(world, total, dtype), Reduce::sum);
        EXPECT_TRUE(part.cpu().equal(sum.narrow(0, world.rank() * length, length))) << length;
      }
    }
  });
}

TEST(Contract, MessagesArriveInOrderAndMayCross) {
  on_each_world([](const World& world) {
    if (world.size() == 1) return;
    const int next = (world.rank() + 1) % world.size();
    const int previous = (world.rank() + world.size() - 1) % world.size();
    for (const std::int64_t length : lengths) {
      const at::Tensor received = at::empty({length}, world.device());
      world.send_receive(input_of(world.rank(), length), next, received, previous);
      EXPECT_TRUE(received.cpu().equal(input_of(previous, length)));
    }
    for (const std::int64_t length : lengths) {
      if (world.rank() == 0) world.send(input_of(7, length, at::kLong), 1);
      if (world.rank() != 1) continue;
      const at::Tensor received = at::empty({length}, at::kLong);
      world.receive(received, 0);
      EXPECT_TRUE(received.equal(input_of(7, length, at::kLong)));
    }
    world.barrier();
  });
}

TEST(Contract, TensorsMayBeStridedScalarOrParameters) {
  on_each_world([](const World& world) {
    const at::Tensor table = at::ones({4, 6}, world.device());
    world.all_reduce(table.select(1, 2));
    EXPECT_EQ(table.sum().item<int>(), 20 + (4 * world.size()));
    const at::Tensor parameter = at::full({}, world.rank() + 1.0).requires_grad_();
    world.all_reduce(parameter, Reduce::max);
    EXPECT_EQ(parameter.item<int>(), world.size());
    // The ranks' strides differ, and their elements still match.
    const at::Tensor values = at::arange(6.0).view({2, 3});
    const at::Tensor own = world.rank() % 2 == 0 ? values.clone() : values.t().contiguous().t();
    world.all_reduce(own);
    EXPECT_TRUE(own.equal(values * world.size()));
  });
}

TEST(Contract, NobodyLeavesABarrierBeforeAllHaveCome) {
  on_each_world([](const World& world) {
    const Scratch scratch(world);
    // The last comes late, after work that takes a while.
    if (world.rank() == world.size() - 1) noise({2'000'000}, 0);
    std::filesystem::create_directory(scratch.path / std::to_string(world.rank()));
    world.barrier();
    EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(scratch.path)),
              world.size());
    world.barrier();
  });
}

TEST(Contract, SplitWorldsKeepToThemselves) {
  on_each_world([](const World& world) {
    const World half = world.split(world.rank() % 2);
    EXPECT_EQ(half.rank(), world.rank() / 2);
    const at::Tensor members = half.all_gather(at::scalar_tensor(world.rank(), at::kLong));
    EXPECT_TRUE(members.equal(at::arange(world.rank() % 2, world.size(), 2)));
    world.barrier();
  });
}

TEST(Contract, BadArgumentsAreRefusedBeforeAnyRankWaits) {
  on_each_world([](const World& world) {
    EXPECT_ERROR(world.all_reduce(at::ones({2}, at::kInt), Reduce::mean), "the mean of Int");
    EXPECT_ERROR(world.all_reduce({}), "undefined");
    EXPECT_ERROR(world.broadcast(at::ones({2}), 9), "names rank 9");
    EXPECT_ERROR(world.send(at::ones({2}), world.rank()), "itself");
    EXPECT_ERROR(world.reduce_scatter(at::ones({})), "first dimension");
    world.barrier();
  });
}

TEST(SharedMemory, RanksThatDisagreeAreNamedOnEveryRank) {
  const auto disagree = [](const Work& odd, const std::string& text) {
    on_threads(3, [&](const World& world) {
      EXPECT_ERROR(world.rank() == 2 ? odd(world) : world.all_reduce(at::ones({4})),
                   "rank 2 called " + text + ", but rank 0 called all_reduce (sum) of 4 float32");
      EXPECT_ERROR(world.barrier(), "rank 2 called");
    });
  };
  disagree([](auto& world) { world.barrier(); }, "barrier");
  disagree([](auto& world) { world.all_reduce(at::ones({99'999})); },
           "all_reduce (sum) of 99999 float32");
  disagree([](auto& world) { world.all_reduce(at::ones({4}, at::kInt)); },
           "all_reduce (sum) of 4 int32");
  disagree([](auto& world) { world.broadcast(at::ones({4}), 1); },
           "broadcast of 4 float32 from rank 1");
  EXPECT_ERROR(on_threads(2,
                          [](const World& world) {
                            world.rank() == 0 ? world.send(at::ones({3}), 1)
                                              : world.receive(at::ones({4}), 0);
                          }),
               "rank 0 called send of 3 float32, but rank 1 called receive of 4 float32");
}

TEST(SharedMemory, ARankThatLeavesOrThrowsEndsTheOthersWaits) {
  const auto with_rank_1 = [](const std::function<void()>& act) {
    on_threads(4, [&](const World& world) {
      const World pair = world.split(world.rank() % 2);
      world.rank() == 1 ? act() : (world.rank() == 3 ? pair : world).barrier();
    });
  };
  EXPECT_ERROR(with_rank_1([] {}), "rank 1 left");
  EXPECT_ERROR(with_rank_1([] { throw std::logic_error("the cause"); }), "the cause");
}

}  // namespace
}  // namespace inspan::test

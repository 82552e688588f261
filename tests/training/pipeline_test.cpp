#include "comm/group.h"
#include "parallel/stages.h"
#include "reference_training.h"

namespace inspan::test {
namespace {

TEST(Pipeline, ShapesGoFromHostToHostAndMayDifferForEachMicroBatch) {
  on_threads(2, [](const World& threads) {
    // As on GPUs, tensors and shapes have a link each.
    const World world = threads.split(0);
    world.group().host = std::make_shared<Group>(threads.split(0).group());
    world.group().host->waiting = std::make_shared<Stopwatch>(at::kCPU);
    std::int64_t width = 0;
    const auto make_stage = [&](int stage) {
      return torch::nn::Sequential(torch::nn::PReLU(),
                                   torch::nn::Functional([&, stage](const at::Tensor& x) {
                                     return stage == 0 ? x.narrow(1, 0, ++width) : x.sum();
                                   }));
    };
    Pipeline model(make_stage, world, {.micro_batches = 4});
    const at::Tensor loss =
        model.forward_backward({{at::ones({4, 6})}}, [](auto& output, auto&) { return output; });
    EXPECT_FLOAT_EQ(loss.item<float>(), (1 + 2 + 3 + 4) / 4.0);
    EXPECT_GT(on_hosts(world).communication_time().count(), 0);
  });
}

TEST(Parallel, EveryLayoutOfPipelinesGivesTheWeightsOfOneProcess) {
  on_each_world([](const World& world) {
    for (int stages = 1; stages <= world.size(); ++stages) {
      if (world.size() % stages != 0) continue;
      for (const std::int64_t micro_batches : {1, 3, 16}) {
        const auto make = [&] { return micro_batches == 3 ? partly_frozen() : perceptron(); };
        Pipeline model(make(), world, {.stages = stages, .micro_batches = micro_batches});
        train_two_epochs(model.parameters(), model.replicas(), [&](const Batch& batch) {
          expect_same_on_all_ranks(model.forward_backward(batch, squared_error), model.stages());
          clip_grad_norm(model.parameters(), 0.3, model.stages());
        });
        auto whole = make();
        const State expected = one_process(whole, 0.3);
        expect_close(state_of(model.module()), expected);
        EXPECT_EQ(model.gather_weights().size(), world.rank() == 0 ? expected.size() : 0);
        const at::Tensor input = noise({5, 6}, 1);
        EXPECT_TRUE(model.forward(input).cpu().allclose(whole->forward(input), 1e-4, 1e-4));
      }
    }
  });
}

TEST(Pipeline, AStageAlternatesItsPassesEvenWithOutputsLargerThanAnyBuffer) {
  on_threads(3, [](const World& world) {
    std::string passes;
    const auto make_stage = [&](int /*stage*/) {
      return torch::nn::Sequential(torch::nn::ReLU(torch::nn::ReLUOptions().inplace(true)),
                                   torch::nn::PReLU(), torch::nn::Functional([&](at::Tensor x) {
                                     passes += 'F';
                                     x.register_hook([&](const at::Tensor&) { passes += 'B'; });
                                     return x;
                                   }));
    };
    Pipeline model(make_stage, world, {.micro_batches = 4});
    model.forward_backward({{at::ones({4, 400'000})}},
                           [](auto& output, auto&) { return output.mean(); });
    EXPECT_EQ(passes, (std::array{"FFFBFBBB", "FFBFBFBB", "FBFBFBFB"}.at(world.rank())));
    EXPECT_TRUE(
        state_of(model.module()).contains(std::to_string((3 * world.rank()) + 1) + ".weight"));
  });
}

TEST(Pipeline, CutsAreBalancedOrChecked) {
  EXPECT_THAT(balanced_cuts({4, 0, 1, 0, 1, 0, 2}, 2), testing::ElementsAre(2));
  EXPECT_THAT(balanced_cuts({0, 0, 9}, 3), testing::ElementsAre(1, 2));
  on_threads(2, [](const World& world) {
    EXPECT_ERROR(Pipeline(perceptron(), world, {.cuts = {7}}), "1 rising cuts from 1 to 6");
    EXPECT_ERROR(Pipeline(perceptron(), world, {.stages = 3}), "2 ranks cannot form");
    const torch::nn::Linear tied(2, 2);
    EXPECT_ERROR(Pipeline(torch::nn::Sequential(tied, tied), world), "share a weight");
  });
}

}  // namespace
}  // namespace inspan::test

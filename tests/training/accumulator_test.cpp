#include <fstream>

#include "comm/group.h"
#include "reference_training.h"

namespace inspan::test {
namespace {

TEST(Parallel, AccumulationOverUnequalPartsEqualsTheFullBatchWithClipping) {
  on_each_world([](const World& world) {
    for (const bool automatic : {false, true}) {
      const DistributedDataParallel model(perceptron(), world);
      Accumulator accumulator(model, {.micro_batch_size = 2, .automatic = automatic});
      train_two_epochs(model.parameters(), world, [&](const Batch& batch) {
        accumulator.forward_backward(batch, [&](const Batch& part) {
          EXPECT_LE(part.size(), 2);
          return squared_error(model(part.input()), part);
        });
        clip_grad_norm(model.parameters(), 0.3);
      });
      expect_close(state_of(model.module()), one_process(perceptron(), 0.3));
    }
  });
}

TEST(Parallel, AccumulationCommunicatesOnlyInItsLastPass) {
  on_threads(2, [](const World& world) {
    const DistributedDataParallel model(perceptron(), world);
    const auto before = world.communication_time();
    // One rank takes four passes and the other two, which any collective among them would show.
    Accumulator(model, {.micro_batch_size = world.rank() + 1})
        .forward_backward({{noise({4, 6}, world.rank())}}, [&](const Batch& part) {
          EXPECT_EQ(world.communication_time(), before);
          return model(part.input()).mean();
        });
    EXPECT_GT(world.communication_time(), before);
    expect_same_on_all_ranks(model.parameters()[0].grad(), world);
  });
}

// A real failure of the device's allocator, in the middle of the backward pass.
at::Tensor exhausting_backward(const at::Tensor& tensor) {
  tensor.register_hook([](const at::Tensor& gradient) { gradient.new_empty({1LL << 50}); });
  return tensor;
}

TEST(Parallel, TheMicroBatchBacksOffOnAllRanksAndKeepsTheGlobalBatch) {
  on_each_world([](const World& world) {
    auto layers = perceptron();
    const DistributedDataParallel model(layers, world);
    Accumulator accumulator(model, {.automatic = true});
    std::int64_t fits = 1;
    const auto loss = [&](const Batch& part) {
      at::Tensor hidden = layers->begin()->forward(part.input());
      if (world.rank() == world.size() - 1 && part.size() > fits) exhausting_backward(hidden);
      for (auto layer = layers->begin() + 1; layer != layers->end(); ++layer)
        hidden = layer->forward(hidden);
      return squared_error(hidden, part);
    };
    train_two_epochs(model.parameters(), world,
                     [&](const Batch& batch) { accumulator.forward_backward(batch, loss); });
    EXPECT_EQ(accumulator.micro_batch_size(), 1);
    expect_close(state_of(model.module()), one_process());
    fits = 0;
    EXPECT_ERROR(accumulator.forward_backward(*uneven_loader(world).begin(), loss), "memory");
  });
}

TEST(Accumulator, GivesBackTheMemoryOfAPassThatRanOut) {
  const auto resident_megabytes = [] {
    std::int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * getpagesize() >> 20;
  };
  const DistributedDataParallel model(perceptron(), World::from_environment({.cpu = true}));
  std::int64_t when_it_ran_out = 0;
  Accumulator(model, {.automatic = true})
      .forward_backward({{noise({2, 6}, 0)}}, [&](const Batch& part) {
        if (part.size() == 1) return model(part.input()).mean();
        const at::Tensor activations = at::ones({256 << 20}, at::kByte);
        when_it_ran_out = resident_megabytes();
        return at::empty({1LL << 50});
      });
  EXPECT_LT(resident_megabytes(), when_it_ran_out - 200);
}

TEST(Parallel, BatchesThatAreKnownToFitAreAveragedDuringTheirBackwardPass) {
  on_each_world([](const World& world) {
    auto layers = perceptron();
    const DistributedDataParallel model(layers, world, {.bucket_bytes = 100});
    const std::vector<std::optional<std::int64_t>> needs{9, 5, 5, 6, std::nullopt, 3, 9, 9, 8, 1};
    std::size_t step = 0;
    Accumulator accumulator(
        model, {.automatic = true, .memory_need = [&](const Batch&) { return needs.at(step); }});
    std::string modes;
    train_two_epochs(model.parameters(), world, [&](const Batch& batch) {
      const auto called = operators_in([&] {
        accumulator.forward_backward(
            batch, [&](const Batch& part) { return squared_error(model(part.input()), part); });
      });
      // Averaging afterwards starts from a root of its own.
      modes += std::ranges::count(called, "aten::new_zeros") > 0 ? "after " : "during ";
      ++step;
    });
    if (world.size() > 1) {
      EXPECT_EQ(modes, "after after during after after during after during during during ");
    }
    expect_close(state_of(model.module()), one_process());
  });
}

TEST(Accumulator, NoBatchIsKnownToFitWhileEveryStepIsSkipped) {
  on_threads(2, [](const World& world) {
    const torch::nn::Linear layer(2, 1);
    const DistributedDataParallel model(layer, world);
    FusedAdamW optimizer(layer->parameters());
    GradScaler scaler(world.device());
    Accumulator accumulator(model,
                            {.automatic = true, .memory_need = [](const Batch&) { return 1; }});
    const Batch batch{.tensors = {at::ones({1, 2})}};
    std::string modes;
    for (const float factor : {INFINITY, INFINITY, 1.F, 1.F, 1.F}) {
      const auto loss = [&](const Batch& part) { return model(part.input()).mean() * factor; };
      const auto called = operators_in([&] { accumulator.forward_backward(batch, loss, &scaler); });
      modes += std::ranges::count(called, "aten::new_zeros") > 0 ? "after " : "during ";
      scaler.step(optimizer);
      scaler.update();
    }
    EXPECT_EQ(modes, "after after after after during ");
  });
}

}  // namespace
}  // namespace inspan::test

#include "reference_training.h"

namespace inspan::test {
namespace {

TEST(Parallel, DataParallelGivesTheWeightsOfOneProcess) {
  on_each_world([](const World& world) {
    // Each rank starts from its own weights, and the smaller buckets hold a layer or less.
    for (const std::int64_t bytes : {25 << 20, 100}) {
      const State weights =
          data_parallel(perceptron(10 * world.rank()), world, {.bucket_bytes = bytes});
      expect_close(weights, one_process());
      expect_same_on_all_ranks(weights.at("0.weight"), world);
    }
  });
}

TEST(Parallel, CompressedGradientsAreRoundedButClose) {
  on_each_world([](const World& world) {
    for (const auto precision : {Precision::fp16, Precision::bf16}) {
      const State weights =
          data_parallel(perceptron(), world, {.compression = precision, .bucket_bytes = 100});
      expect_close(weights, one_process(), precision == Precision::fp16 ? 2e-3 : 2e-2);
      expect_same_on_all_ranks(weights.at("0.weight"), world);
      const bool is_exact =
          weights.at("0.weight").equal(data_parallel(perceptron(), world)["0.weight"]);
      EXPECT_EQ(is_exact, world.size() == 1);
    }
  });
}

torch::nn::Sequential partly_frozen() {
  auto model = perceptron();
  for (const auto& parameter : model[0]->parameters()) parameter.requires_grad_(false);
  return model;
}

TEST(Parallel, FrozenParametersStay) {
  on_each_world([](const World& world) {
    expect_close(data_parallel(partly_frozen(), world), one_process(partly_frozen()));
  });
}

TEST(Parallel, AThawedLayerIsAveragedToo) {
  on_each_world([](const World& world) {
    const DistributedDataParallel model(partly_frozen(), world);
    for (int step = 0; step < 4; ++step) {
      model.parameters()[0].requires_grad_(step >= 2);
      model(noise({3, 6}, world.rank()).to(world.device())).sum().backward();
    }
    expect_same_on_all_ranks(model.parameters()[0].grad(), world);
  });
}

TEST(Parallel, ALossOverTokensIsWeighedByThem) {
  const at::Tensor inputs = noise({13, 6}, 0);
  const at::Tensor labels =
      at::tensor({0, -100, -100, -100, 1, 1, 0, -100, 1, 0, 1, 1, -100}, at::kLong);
  auto whole = perceptron();
  at::cross_entropy_loss(whole->forward(inputs), labels).backward();
  on_each_world([&](const World& world) {
    const DistributedDataParallel model(perceptron(), world);
    Loader loader(tensor_dataset({inputs, labels}), world, {.batch_size = 13, .shuffle = false});
    const TermCount count = [](const Batch& part) {
      return part.target().ge(0).sum().item<std::int64_t>();
    };
    const at::Tensor loss = Accumulator(model, {.micro_batch_size = 2, .count_terms = count})
                                .forward_backward(*loader.begin(), [&](const Batch& part) {
                                  return at::cross_entropy_loss(model(part.input()), part.target());
                                });
    EXPECT_GT(loss.item<float>(), 0);
    EXPECT_TRUE(
        model.parameters()[0].grad().cpu().allclose(whole->parameters()[0].grad(), 1e-4, 1e-6));
  });
}

struct Heads : torch::nn::Module {
  std::pair<at::Tensor, int> forward(int head) const {
    return {(head == 0 ? first : second).sum(), head};
  }

  at::Tensor first = register_parameter("first", at::ones({2}));
  at::Tensor second = register_parameter("second", at::ones({2}));
  at::Tensor never = register_parameter("never", at::ones({2}));
};

TEST(Parallel, UnusedParametersAreAveragedOrNamed) {
  on_each_world([](const World& world) {
    const DistributedDataParallel model(Heads(), world, {.find_unused_parameters = true});
    for (int step = 0; step < 3; ++step) {
      model->zero_grad();
      model(world.rank()).first.backward();
      EXPECT_FLOAT_EQ(model.module().first.grad()[0].item<float>(), 1.0F / world.size());
      EXPECT_FALSE(model.module().never.grad().defined());
    }
    if (world.size() == 1) return;
    const DistributedDataParallel strict(std::make_shared<Heads>(), world);
    strict(0).first.backward();
    EXPECT_ERROR(strict(0), "no gradient to second, never");
    for (const bool automatic : {false, true}) {
      const DistributedDataParallel accumulated(Heads(), world);
      const auto loss = [&](const Batch&) { return accumulated(0).first; };
      EXPECT_ERROR(Accumulator(accumulated, {.automatic = automatic})
                       .forward_backward({{at::ones({2})}}, loss),
                   "no gradient to second, never");
    }
  });
}

TEST(Parallel, NoSyncKeepsGradientsLocalUntilTheNextPass) {
  on_each_world([](const World& world) {
    const DistributedDataParallel model(torch::nn::Linear(1, 1), world);
    const at::Tensor input = at::full({1}, world.rank() + 1.0, world.device());
    if (world.rank() == 0) model(input);  // with no backward pass
    {
      const auto local = model.no_sync();
      model(input).backward();
    }
    EXPECT_EQ(model.module().weight.grad().item<float>(), world.rank() + 1);
    model->forward(input).backward();
    EXPECT_FLOAT_EQ(model.module().weight.grad().item<float>(), world.size() + 1);
  });
}

TEST(Parallel, BuffersFollowRankZeroAndEvaluationNeedsNoPeers) {
  on_each_world([](const World& world) {
    const DistributedDataParallel model(
        torch::nn::Sequential(torch::nn::Conv2d(2, 3, 2), torch::nn::BatchNorm2d(3)), world,
        {.channels_last = true});
    const at::Tensor input = noise({4, 2, 3, 3}, world.rank()).to(world.device());
    for (int step = 0; step < 2; ++step) (model(input) + model(input).square()).mean().backward();
    const State state = state_of(model.module());
    EXPECT_NE(state.at("1.running_mean").abs().sum().item<float>(), 0);
    expect_same_on_all_ranks(state.at("1.running_mean"), world);
    const at::NoGradGuard no_graph;
    for (int i = 0; i < world.rank(); ++i)
      EXPECT_TRUE(model(input).is_contiguous(at::MemoryFormat::ChannelsLast));
    world.barrier();
  });
}

TEST(Parallel, ModelsThatDifferAreNamed) {
  on_threads(3, [](const World& world) {
    EXPECT_ERROR(DistributedDataParallel(torch::nn::Linear(world.rank() == 2 ? 3 : 2, 1), world),
                 "rank 2 has weight Float[1, 3] where rank 0 has weight Float[1, 2]");
  });
}

}  // namespace
}  // namespace inspan::test

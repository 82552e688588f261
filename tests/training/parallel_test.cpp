#include <ATen/autocast_mode.h>

#include <fstream>

#include "comm/group.h"
#include "parallel/stages.h"
#include "support.h"

namespace inspan::test {
namespace {

// 45 samples in batches of 11 give unequal shares, and a last batch that leaves ranks without one.
Loader uneven_loader(const World& world) {
  return {regression_data(45), world, {.batch_size = 11, .seed = 3}, {.threads = 0}};
}

torch::optim::SGD momentum(const std::vector<at::Tensor>& parameters) {
  return torch::optim::SGD(parameters, torch::optim::SGDOptions(0.1).momentum(0.9));
}

template <typename Backward>
void train_two_epochs(const std::vector<at::Tensor>& parameters, const World& replicas,
                      const Backward& backward) {
  auto optimizer = momentum(parameters);
  Loader loader = uneven_loader(replicas);
  while (loader.epoch() < 2) {
    for (const Batch& batch : loader) {
      optimizer.zero_grad();
      backward(batch);
      optimizer.step();
    }
  }
}

// By LibTorch alone, on whole batches.
State one_process(torch::nn::Sequential model = perceptron(), double max_norm = 0) {
  train_two_epochs(model->parameters(), World(), [&](const Batch& batch) {
    squared_error(model->forward(batch.input()), batch).backward();
    if (max_norm > 0) torch::nn::utils::clip_grad_norm_(model->parameters(), max_norm);
  });
  return state_of(*model);
}

State data_parallel(const torch::nn::Sequential& module, const World& world,
                    const DataParallelOptions& options = {}) {
  const DistributedDataParallel model(module, world, options);
  train_two_epochs(model.parameters(), world, [&](const Batch& batch) {
    (squared_error(model(batch.input()), batch) * batch.weight).backward();
  });
  return state_of(*module);
}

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

TEST(Parallel, MixedPrecisionFollowsFullPrecision) {
  on_each_world([](const World& world) {
    for (const auto precision : {Precision::fp16, Precision::bf16}) {
      const DistributedDataParallel model(perceptron(), world);
      auto optimizer = momentum(model.parameters());
      GradScaler scaler(world.device(), {.initial_scale = 256});
      Loader loader = uneven_loader(world);
      // Around the optimizer's steps too, which cached weights would miss.
      const Autocast autocast(world.device(), precision);
      while (loader.epoch() < 2) {
        for (const Batch& batch : loader) {
          optimizer.zero_grad();
          const at::Tensor output = model(batch.input());
          EXPECT_EQ(output.scalar_type(), precision == Precision::fp16 ? at::kHalf : at::kBFloat16);
          scaler.scale(squared_error(output, batch) * batch.weight).backward();
          EXPECT_TRUE(scaler.step(optimizer));
          scaler.update();
        }
      }
      const Autocast off(world.device(), Precision::fp32);
      expect_close(state_of(model.module()), one_process(),
                   precision == Precision::fp16 ? 5e-3 : 5e-2);
    }
    EXPECT_FALSE(at::autocast::is_autocast_enabled(world.device().type()));
  });
}

TEST(GradScaler, ATiedWeightIsUnscaledOnce) {
  const at::Tensor weight = at::zeros({1}).requires_grad_();
  torch::optim::SGD optimizer({weight, weight}, 1);
  GradScaler scaler(at::kCPU);
  scaler.scale(weight.sum()).backward();
  scaler.unscale(optimizer);
  EXPECT_EQ(weight.grad().item<float>(), 1);
}

TEST(Parallel, AllRanksSkipAStepThatOverflowsOnOne) {
  on_each_world([](const World& world) {
    const at::Tensor weight = at::zeros({2}, world.device()).requires_grad_();
    torch::optim::SGD optimizer({weight}, 1);
    GradScaler scaler(world, {.initial_scale = 8, .growth_interval = 2});
    std::vector<double> scales;
    for (int step = 0; step < 4; ++step) {
      optimizer.zero_grad();
      const bool overflows = step == 1 && world.rank() == world.size() - 1;
      scaler.scale(weight.sum() * (overflows ? 1e38 : 1.0)).backward();
      EXPECT_EQ(scaler.step(optimizer), step != 1);
      EXPECT_ERROR(scaler.step(optimizer), "call update()");
      scaler.update();
      scales.push_back(scaler.current_scale());
    }
    EXPECT_THAT(scales, testing::ElementsAre(8, 4, 4, 8));
    EXPECT_EQ(weight[0].item<float>(), -3);
  });
}

}  // namespace
}  // namespace inspan::test

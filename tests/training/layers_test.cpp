// Activation checkpointing and synchronised BatchNorm.

#include "reference_training.h"

namespace inspan::test {
namespace {

// It uses one block twice, and its first block gets an input that needs no gradient.
struct Recomputing : torch::nn::Module {
  explicit Recomputing(bool on) : recomputes(on) {
    for (int seed = 0; const auto& parameter : parameters())
      parameter.detach().copy_(0.4 * noise(parameter.sizes(), seed++));
  }

  at::Tensor forward(const at::Tensor& input) {
    const auto run = [&](torch::nn::Sequential& block, const at::Tensor& x) {
      return recomputes ? recompute(block, x) : block->forward(x);
    };
    return head(run(shared, run(shared, run(first, input))));
  }

  bool recomputes;
  torch::nn::Sequential first =
      register_module("first", torch::nn::Sequential(torch::nn::Linear(6, 8), torch::nn::Tanh()));
  torch::nn::Sequential shared =
      register_module("shared", torch::nn::Sequential(torch::nn::Linear(8, 8), torch::nn::Tanh()));
  torch::nn::Linear head = register_module("head", torch::nn::Linear(8, 2));
};

State gradients_by_name(const torch::nn::Module& module) {
  State gradients;
  for (const auto& item : module.named_parameters()) gradients[item.key()] = item->grad().clone();
  return gradients;
}

TEST(Parallel, RecomputingGivesOneProcesssGradientsWithSharedBlocksAndAccumulation) {
  Recomputing plain(false);
  train_two_epochs(plain.parameters(), World(), [&](const Batch& batch) {
    squared_error(plain.forward(batch.input()), batch).backward();
  });
  on_each_world([&](const World& world) {
    for (const bool finds_unused : {false, true}) {
      const DistributedDataParallel model(std::make_shared<Recomputing>(true), world,
                                          {.find_unused_parameters = finds_unused});
      Accumulator accumulator(model, {.micro_batch_size = finds_unused ? 0 : 2});
      train_two_epochs(model.parameters(), world, [&](const Batch& batch) {
        accumulator.forward_backward(
            batch, [&](const Batch& part) { return squared_error(model(part.input()), part); });
      });
      expect_close(state_of(model.module()), state_of(plain));
    }
  });
}

TEST(Parallel, RecomputingRepeatsDropoutAndAutocastAndUpdatesStatisticsOnce) {
  on_each_world([](const World& world) {
    // Threads share the generator.
    if (world.size() > 1) return;
    const auto run = [&](bool recomputes) {
      torch::manual_seed(1);
      torch::nn::Sequential block(torch::nn::Linear(6, 16), torch::nn::BatchNorm1d(16),
                                  torch::nn::Dropout(0.5), torch::nn::Linear(16, 6));
      block->to(world.device());
      const at::Tensor input = noise({9, 6}, 1).to(world.device()).requires_grad_();
      at::Tensor output;
      {
        const Autocast autocast(world.device(), Precision::bf16);
        output = recomputes ? recompute(block, input) : block->forward(input);
      }
      EXPECT_EQ(output.scalar_type(), at::kBFloat16);
      State result{{"between", at::rand({3}, world.device())}};
      output.to(at::kFloat).square().sum().backward();
      result["after"] = at::rand({3}, world.device());
      result["input"] = input.grad();
      for (const auto& [name, tensor] : gradients_by_name(*block))
        result["gradient of " + name] = tensor;
      result.merge(state_of(*block));
      return result;
    };
    expect_close(run(true), run(false), 1e-6);
  });
}

TEST(Recompute, KeepsNoActivationAndFindsTheParametersThatAFunctionUses) {
  const at::Tensor weight = noise({6, 6}, 1).requires_grad_();
  const at::Tensor input = noise({3, 6}, 2).requires_grad_();
  std::optional<c10::weak_intrusive_ptr<c10::StorageImpl>> hidden;
  const TensorFunction function = [&](const std::vector<at::Tensor>& given) {
    const at::Tensor inner = given[0].matmul(weight).tanh();
    hidden = inner.storage().getWeakStorageImpl();
    return std::vector{inner.square(), inner.argmax(), inner.sin(), given[0]};
  };
  const auto gradients = [&](const std::vector<at::Tensor>& outputs) {
    return at::cat(torch::autograd::grad({outputs[0].sum() + outputs[3].sum()}, {weight, input}));
  };
  const auto plain = function({input});
  EXPECT_FALSE(hidden && hidden->expired());
  const auto outputs = recompute(function, {input});
  EXPECT_TRUE(hidden && hidden->expired());
  EXPECT_FALSE(outputs[1].requires_grad());
  EXPECT_TRUE(gradients(outputs).allclose(gradients(plain)));
}

TEST(Recompute, TakesAnyModuleAndAnOutputThatIsAnInputMayBeChanged) {
  torch::nn::Linear layer(6, 6);
  const at::Tensor input = noise({3, 6}, 1).requires_grad_();
  const auto gradient = [&](const at::Tensor& output) {
    return torch::autograd::grad({output.mul_(3).square().sum()}, {input}).front();
  };
  EXPECT_TRUE(gradient(recompute(layer, input)).allclose(gradient(layer(input))));
  EXPECT_TRUE(gradient(recompute(torch::nn::Identity(), input * 1)).allclose(18 * input));
}

TEST(Recompute, WhatWouldGiveWrongGradientsIsRefused) {
  using Tensors = std::vector<at::Tensor>;
  const at::Tensor weight = at::ones({3}).requires_grad_();
  const at::Tensor outside = weight * 2;
  EXPECT_ERROR(
      recompute([&](const Tensors& x) { return Tensors{x[0] * outside}; }, {at::ones({3})}),
      "pass that tensor as an input");
  EXPECT_ERROR(
      recompute([&](const Tensors& x) { return Tensors{x[0].mul_(2) * weight}; }, {at::ones({3})}),
      "changes an input in place");
  double factor = 1;
  const auto outputs =
      recompute([&](const Tensors& x) { return Tensors{x[0] * factor}; }, {weight});
  factor = 2;
  EXPECT_ERROR(outputs[0].sum().backward(), "gave other values the second time");
}

template <typename Norm>
torch::nn::Sequential normalising_model(const Norm& first, const Norm& second) {
  namespace nn = torch::nn;
  nn::Sequential model(nn::Linear(6, 12), nn::Unflatten(nn::UnflattenOptions(1, {3, 4})), first,
                       nn::Tanh(), second, nn::Flatten(), nn::Linear(12, 2));
  for (int seed = 0; const auto& parameter : model->parameters())
    parameter.detach().copy_(0.4 * noise(parameter.sizes(), seed++));
  return model;
}

TEST(Parallel, SyncBatchNormTrainsAsOneProcessWithUnequalSharesAndFillers) {
  using torch::nn::BatchNorm1d;
  const auto unusual =
      torch::nn::BatchNormOptions(3).affine(false).momentum(std::nullopt).eps(0.01);
  // In float64, since a batch of one sample magnifies rounding thousands of times.
  const auto train = [](torch::nn::Sequential layers, const World& world) {
    layers->to(at::kDouble);
    const DistributedDataParallel model(layers, world, {.bucket_bytes = 100});
    train_two_epochs(model.parameters(), world, [&](const Batch& batch) {
      const at::Tensor output = model(batch.input().to(at::kDouble));
      (at::mse_loss(output, batch.target().to(at::kDouble)) * batch.weight).backward();
    });
    return state_of(*layers);
  };
  const State expected = train(normalising_model(BatchNorm1d(3), BatchNorm1d(unusual)), World());
  on_each_world([&](const World& world) {
    const State trained =
        train(normalising_model(SyncBatchNorm(3, world), SyncBatchNorm(unusual, world)), world);
    EXPECT_EQ(trained.size(), expected.size());
    expect_close(trained, expected, 1e-9);
  });
}

TEST(Parallel, SyncBatchNormKeepsHalfPrecisionAndLayoutAndEvaluatesAlone) {
  on_each_world([](const World& world) {
    // A mean this far from 0 loses the variance in a sum of squares.
    const at::Tensor whole = (noise({2 * world.size(), 3, 4, 5}, 1) + 100).to(world.device());
    torch::nn::BatchNorm2d plain(3);
    SyncBatchNorm synced(3, world);
    plain->to(world.device(), at::kDouble);
    synced->to(world.device());
    const at::Tensor own =
        whole.narrow(0, 2 * world.rank(), 2).contiguous(at::MemoryFormat::ChannelsLast);
    const at::Tensor output = synced(own);
    EXPECT_TRUE(output.is_contiguous(at::MemoryFormat::ChannelsLast));
    const at::Tensor expected = plain(whole.to(at::kDouble)).narrow(0, 2 * world.rank(), 2);
    EXPECT_LT((output - expected).abs().max().item<double>(), 1e-4);
    const at::Tensor half = own.to(at::kBFloat16).requires_grad_();
    const at::Tensor half_output = synced(half);
    half_output.square().sum().backward();
    EXPECT_EQ(half_output.scalar_type(), at::kBFloat16);
    EXPECT_TRUE(half.grad().isfinite().all().item<bool>());
    synced->eval();
    if (world.rank() == 0) {
      EXPECT_EQ(synced(own).sizes(), own.sizes());
    }
  });
}

TEST(SyncBatchNorms, PassesThatCouldNotMeetAreRefused) {
  on_threads(2, [](const World& world) {
    const DistributedDataParallel model(
        normalising_model(SyncBatchNorm(3, world), SyncBatchNorm(3, world)), world);
    EXPECT_ERROR(Pipeline(normalising_model(SyncBatchNorm(3, world), SyncBatchNorm(3, world)),
                          world, {.cuts = {6}}),
                 "cannot have SyncBatchNorm");
    EXPECT_ERROR(Accumulator(model, {.automatic = true}), "in place of automatic");
    Loader loader = uneven_loader(world);
    const auto loss = [&](const Batch& part) { return squared_error(model(part.input()), part); };
    EXPECT_ERROR(
        Accumulator(model, {.micro_batch_size = 5}).forward_backward(*loader.begin(), loss),
        "takes from 1 to 2");
  });
}

}  // namespace
}  // namespace inspan::test

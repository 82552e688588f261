#include "support.h"

namespace inspan::test {
namespace {

namespace optim = torch::optim;
using Parameters = std::vector<at::Tensor>;

// A channels-last weight, a matrix in float64, a vector, and one that is rarely used.
Parameters mixed_parameters(c10::Device device) {
  Parameters parameters{noise({4, 3, 2, 2}, 0).contiguous(at::MemoryFormat::ChannelsLast),
                        noise({33, 5}, 1).to(at::kDouble), noise({70}, 2), noise({3}, 3)};
  for (auto& parameter : parameters) parameter = parameter.to(device).requires_grad_();
  return parameters;
}

// They are contiguous, whatever the parameter's layout.
void give_gradients(const Parameters& parameters, int step) {
  for (int i = 0; const auto& parameter : parameters) {
    parameter.mutable_grad() = noise(parameter.sizes(), (10 * step) + i++).to(parameter.options());
  }
  if (step % 5 != 2) parameters.back().mutable_grad().reset();
}

void expect_equal(const Parameters& actual, const Parameters& expected) {
  for (std::size_t i = 0; i < actual.size(); ++i)
    expect_close({{c10::str(i), actual[i]}}, {{c10::str(i), expected[i]}}, 2e-6);
}

// Calls `test` with the types of one of our optimizers and of LibTorch's, and with options for
// both.
template <typename Test>
void for_each_optimizer(const Test& test) {
  for (const bool amsgrad : {false, true}) {
    test.template operator()<FusedAdamW, optim::AdamW>(
        optim::AdamWOptions(0.05).weight_decay(0.1).amsgrad(amsgrad));
  }
  for (const auto& options : {optim::SGDOptions(0.1).weight_decay(0.01),
                              optim::SGDOptions(0.1).momentum(0.9).dampening(0.2),
                              optim::SGDOptions(0.1).momentum(0.9).nesterov(true)}) {
    test.template operator()<FusedSGD, optim::SGD>(options);
  }
}

TEST(Training, FusedOptimizersStepAsLibTorchsDo) {
  on_each_world([](const World& world) {
    for_each_optimizer([&]<typename Fused, typename Plain>(const auto& options) {
      const Parameters ours = mixed_parameters(world.device());
      const Parameters theirs = mixed_parameters(world.device());
      Fused fused(ours, options);
      Plain plain(theirs, options);
      for (int step = 0; step < 9; ++step) {
        give_gradients(ours, step);
        give_gradients(theirs, step);
        fused.step();
        plain.step();
      }
      expect_equal(ours, theirs);
    });
  });
}

TEST(Training, FusedOptimizersSkipOnTheDeviceAndKeepCount) {
  on_each_world([](const World& world) {
    for_each_optimizer([&]<typename Fused, typename Plain>(const auto& options) {
      const Parameters ours = mixed_parameters(world.device());
      const Parameters theirs = mixed_parameters(world.device());
      Fused fused(ours, options);
      Plain plain(theirs, options);
      GradScaler own_scaler(world, {.initial_scale = 2});
      GradScaler their_scaler(world, {.initial_scale = 2});
      for (int step = 0; step < 12; ++step) {
        for (const auto& parameters : {ours, theirs}) {
          give_gradients(parameters, step);
          if (step == 0 || step == 4 || step == 5 || step == 10)
            parameters[2].grad()[0].fill_(INFINITY);
        }
        own_scaler.step_without_waiting(fused);
        their_scaler.step(plain);
        own_scaler.update();
        their_scaler.update();
      }
      expect_equal(ours, theirs);
      EXPECT_EQ(own_scaler.current_scale(), 0.125);
    });
  });
}

TEST(FusedOptimizers, ReadNoValueFromTheDeviceOnceTheyHaveStepped) {
  for_each_optimizer([]<typename Fused, typename Plain>(const auto& options) {
    const Parameters parameters = mixed_parameters(at::kCPU);
    Fused fused(parameters, options);
    GradScaler scaler(at::kCPU);
    const auto step = [&] {
      give_gradients(parameters, 0);
      scaler.step_without_waiting(fused);
      scaler.update();
    };
    step();
    EXPECT_THAT(operators_in(step), testing::Not(testing::Contains("aten::item")));
    EXPECT_THAT(operators_in([&] { scaler.step(fused); }), testing::Contains("aten::item"));
  });
}

TEST(FusedOptimizers, FallBackForWhatHasNoKernelAndStepATiedWeightOnce) {
  const at::Tensor small = at::ones({40}, at::kBFloat16).requires_grad_();
  const at::Tensor tied = at::ones({2}).requires_grad_();
  for (const Parameters& parameters : {Parameters{small}, Parameters{tied, tied}}) {
    FusedSGD optimizer(parameters, 0.5);
    const at::Tensor loss = optimizer.step([&] {
      at::Tensor sum = parameters[0].sum();
      sum.backward();
      return sum;
    });
    EXPECT_EQ(loss.item<float>(), parameters[0].numel());
    EXPECT_TRUE(parameters[0].eq(0.5).all().item<bool>());
  }
}

// Saves after 4 steps with `First`, and takes 4 more with `Second`.
template <typename First, typename Second>
Parameters resume_as(const auto& options, at::MemoryFormat first_layout) {
  const Scratch scratch;
  Parameters parameters = mixed_parameters(at::kCPU);
  const auto take_steps = [&](optim::Optimizer& optimizer, int first) {
    GradScaler scaler(at::kCPU, {.initial_scale = 1, .backoff_factor = 0.999'999'999});
    Checkpoints checkpoints(scratch.path, World());
    checkpoints.add("optimizer", optimizer);
    EXPECT_EQ(checkpoints.restore(), first > 0);
    for (int step = first; step < first + 4; ++step) {
      give_gradients(parameters, 5 * step);
      if (step == 3) parameters[2].grad()[0].fill_(NAN);
      scaler.step_without_waiting(optimizer);
      scaler.update();
    }
    checkpoints.save();
  };
  parameters[0] = parameters[0].detach().clone(first_layout).requires_grad_();
  First first(parameters, options);
  take_steps(first, 0);
  parameters[0] = parameters[0].detach().clone(at::MemoryFormat::ChannelsLast).requires_grad_();
  Second second(parameters, options);
  take_steps(second, 4);
  return parameters;
}

TEST(FusedOptimizers, ShareCheckpointsWithLibTorchsInAnyLayout) {
  for_each_optimizer([]<typename Fused, typename Plain>(const auto& options) {
    for (const auto layout : {at::MemoryFormat::Contiguous, at::MemoryFormat::ChannelsLast}) {
      const Parameters expected = resume_as<Plain, Plain>(options, layout);
      expect_equal(resume_as<Plain, Fused>(options, layout), expected);
      expect_equal(resume_as<Fused, Plain>(options, layout), expected);
    }
  });
}

TEST(FusedOptimizers, ResumeTheSquadRunsOfTheFirstRelease) {
  struct OwnAdamW : optim::AdamW {
    using AdamW::AdamW;
  };
  const optim::AdamWOptions options(0.05);
  const auto layout = at::MemoryFormat::Contiguous;
  expect_equal(resume_as<OwnAdamW, FusedAdamW>(options, layout),
               resume_as<optim::AdamW, optim::AdamW>(options, layout));
}

}  // namespace
}  // namespace inspan::test

#include <ATen/autocast_mode.h>

#include "reference_training.h"

namespace inspan::test {
namespace {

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

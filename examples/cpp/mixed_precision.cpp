// fp16 with a scaler, accumulation that fits itself to the memory, and clipping.
//
//   inspan run -g 2 example_mixed_precision

#include <iostream>

#include "spirals.h"

int main() try {
  const auto world = inspan::World::from_environment();
  const inspan::DistributedDataParallel model(make_network(), world);
  inspan::FusedAdamW optimizer(model.parameters(), 0.003);
  inspan::Loader loader(spirals(4000, 1), world, {.batch_size = 64});
  inspan::GradScaler scaler(world);
  inspan::Accumulator accumulator(model, {.automatic = true});

  const auto loss = [&](const inspan::Batch& part) {
    const inspan::Autocast autocast(world.device(), inspan::Precision::fp16);
    return at::cross_entropy_loss(model(part.input()), part.target());
  };
  while (loader.epoch() < 4) {
    inspan::RunningMean mean;
    for (const auto& batch : loader) {
      mean.add(accumulator.forward_backward(batch, loss, &scaler), batch.weight);
      scaler.unscale(optimizer);
      inspan::clip_grad_norm(model.parameters(), 1);
      scaler.step_without_waiting(optimizer);
      scaler.update();
    }
    const double epoch_loss = mean.value(world);
    const double accuracy = validate(model.module(), world, model).at("val_accuracy");
    if (world.rank() == 0)
      std::cout << "loss=" << epoch_loss << " val_accuracy=" << accuracy << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}

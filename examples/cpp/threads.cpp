// One process with a thread for each device, and a loop of its own.
//
//   inspan run -g 2 --single example_threads

#include <iostream>

#include "spirals.h"

namespace {

void train(const inspan::World& world) {
  const inspan::DistributedDataParallel model(make_network(), world);
  inspan::FusedSGD optimizer(model.parameters(), torch::optim::SGDOptions(0.05).momentum(0.9));
  inspan::Loader loader(spirals(4000, 1), world, {.batch_size = 64});
  while (loader.epoch() < 4) {
    for (const auto& batch : loader) {
      optimizer.zero_grad();
      (at::cross_entropy_loss(model(batch.input()), batch.target()) * batch.weight).backward();
      optimizer.step();
    }
  }
  const double accuracy = validate(model.module(), world, model).at("val_accuracy");
  if (world.rank() == 0)
    std::cout << "ranks=" << world.size() << " val_accuracy=" << accuracy << '\n';
}

}  // namespace

int main() try { inspan::run_on_threads(0, train); } catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}

// The model in two stages. Four ranks make two such pipelines, which share each batch.
//
//   inspan run -g 2 example_pipeline

#include <iostream>

#include "spirals.h"

int main() try {
  const auto world = inspan::World::from_environment();
  inspan::Pipeline model(make_network(), world,
                         {.stages = std::min(world.size(), 2), .micro_batches = 4});
  inspan::FusedAdamW optimizer(model.parameters(), 0.003);
  inspan::Loader loader(spirals(4000, 1), model.replicas(), {.batch_size = 64});

  const auto criterion = [](const at::Tensor& output, const inspan::Batch& batch) {
    return at::cross_entropy_loss(output, batch.target());
  };
  const auto predict = [&](const at::Tensor& points) { return model.forward(points); };
  inspan::Trainer trainer(model, optimizer, criterion,
                          {.epochs = 4, .validate = [&] {
                             return validate(model.module(), model.replicas(), predict);
                           }});
  trainer.fit(loader);
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}

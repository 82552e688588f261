// A process for each device, with the Trainer.
//
//   inspan run -g 2 example_data_parallel [LEARNING_RATE [CHECKPOINT_FOLDER]]
//   inspan tune -g 2 -n 8 --maximize val_accuracy -- example_data_parallel 'loguniform(1e-4,1e-1)'

#include <iostream>

#include "spirals.h"

int main(int argc, char** argv) try {
  const auto world = inspan::World::from_environment();
  const inspan::DistributedDataParallel model(make_network(), world);
  inspan::FusedAdamW optimizer(model.parameters(), argc > 1 ? std::stod(argv[1]) : 0.01);
  inspan::Loader loader(spirals(4000, 1), world, {.batch_size = 64});

  const auto loss = [&](const inspan::Batch& batch) {
    return at::cross_entropy_loss(model(batch.input()), batch.target());
  };
  inspan::Trainer trainer(model, optimizer, loss,
                          {.epochs = 4,
                           .schedule = inspan::cosine_decay(4 * loader.sampler().steps_per_epoch()),
                           .checkpoint_folder = argc > 2 ? argv[2] : "",
                           .validate = [&] { return validate(model.module(), world, model); }});
  trainer.fit(loader);
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}

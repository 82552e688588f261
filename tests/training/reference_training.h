#pragma once

#include "support.h"

// The small training run that every kind of parallelism has to reproduce.
namespace inspan::test {

// 45 samples in batches of 11 give unequal shares, and a last batch that leaves ranks without one.
inline Loader uneven_loader(const World& world) {
  return {regression_data(45), world, {.batch_size = 11, .seed = 3}, {.threads = 0}};
}

inline torch::optim::SGD momentum(const std::vector<at::Tensor>& parameters) {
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
inline State one_process(torch::nn::Sequential model = perceptron(), double max_norm = 0) {
  train_two_epochs(model->parameters(), World(), [&](const Batch& batch) {
    squared_error(model->forward(batch.input()), batch).backward();
    if (max_norm > 0) torch::nn::utils::clip_grad_norm_(model->parameters(), max_norm);
  });
  return state_of(*model);
}

inline State data_parallel(const torch::nn::Sequential& module, const World& world,
                           const DataParallelOptions& options = {}) {
  const DistributedDataParallel model(module, world, options);
  train_two_epochs(model.parameters(), world, [&](const Batch& batch) {
    (squared_error(model(batch.input()), batch) * batch.weight).backward();
  });
  return state_of(*module);
}

}  // namespace inspan::test

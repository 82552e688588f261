#pragma once

// What the examples learn: which of three interleaved spirals a point lies on.

#include <ATen/CPUGeneratorImpl.h>
#include <inspan/inspan.h>
#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/linear.h>

// All ranks have to make the same data, so it has a generator of its own.
inline std::shared_ptr<inspan::Dataset> spirals(std::int64_t points, std::uint64_t seed) {
  const auto generator = at::detail::createCPUGenerator(seed);
  const auto arm = at::randint(3, {points}, generator, at::kLong);
  const auto radius = 0.2 + (2 * at::rand({points}, generator));
  const auto angle = (2 * radius) + (2.094 * arm) + (0.2 * at::randn({points}, generator));
  return inspan::tensor_dataset({at::stack({radius * angle.cos(), radius * angle.sin()}, 1), arm});
}

inline torch::nn::Sequential make_network() {
  using torch::nn::Linear;
  using torch::nn::ReLU;
  return torch::nn::Sequential(Linear(2, 64), ReLU(), Linear(64, 64), ReLU(), Linear(64, 64),
                               ReLU(), Linear(64, 3));
}

// `predict` gives the logits of a batch of points.
template <typename Predict>
inspan::Metrics validate(torch::nn::Module& module, const inspan::World& world, Predict predict) {
  inspan::Loader loader(spirals(1000, 2), world, {.batch_size = 256, .evaluation = true});
  return inspan::evaluate(module, loader, [&](const inspan::Batch& batch) {
    const at::Tensor is_right = predict(batch.input()).argmax(1).eq(batch.target());
    return inspan::State{{"val_accuracy", is_right.to(at::kFloat).mean()}};
  });
}

// One rank of a training benchmark. training_peer.py does the same work in PyTorch.
//
// usage: inspan-bench-training blocks STEPS [recompute]
//        inspan-bench-training all-reduce BYTES CALLS
//        inspan-bench-training (perceptron | cnn | pipeline) STEPS [alone]
//
// Rank 0 prints the median seconds of a call or step, and a number to check the work by. For
// `blocks` it first prints how many KiB the steps have added to the peak of its memory.

#include <torch/cuda.h>
#include <torch/nn.h>
#include <torch/optim.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>

#include "inspan/inspan.h"

namespace {

namespace nn = torch::nn;
using inspan::World;

template <typename Work>
double median_seconds(const World& world, int count, const Work& work) {
  std::vector<double> times;
  for (int i = 0; i < count; ++i) {
    const auto start = std::chrono::steady_clock::now();
    work();
    if (world.device().is_cuda()) torch::cuda::synchronize();
    times.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  // The first quarter warms up.
  times.erase(times.begin(), times.begin() + (count / 4));
  std::ranges::sort(times);
  return times[times.size() / 2];
}

std::pair<double, double> time_all_reduce(const World& world, std::int64_t bytes, int calls) {
  const at::Tensor tensor = at::zeros({bytes / 4}, world.device());
  const double seconds = median_seconds(world, calls, [&] { world.all_reduce(tensor); });
  world.all_reduce(tensor.fill_(world.rank() + 1));
  return {seconds, tensor.to(at::kDouble).mean().item<double>()};
}

nn::Sequential cnn() {
  nn::Sequential model;
  for (std::int64_t in = 3, out = 32; out <= 512; in = out, out *= 2) {
    model->extend(*nn::Sequential(nn::Conv2d(nn::Conv2dOptions(in, out, 3).padding(2)),
                                  nn::BatchNorm2d(out), nn::LeakyReLU(), nn::MaxPool2d(2)));
  }
  model->extend(*nn::Sequential(nn::AdaptiveAvgPool2d(1), nn::Flatten(), nn::Linear(512, 5)));
  return model;
}

// `alone` is the same work on each rank, with no communication.
std::pair<double, double> time_steps(const World& world, bool is_cnn, int steps, bool alone) {
  // With braces, the layers draw their weights in the same order as Python's.
  const auto layers =
      is_cnn ? cnn() : nn::Sequential{nn::Linear(20, 64), nn::ReLU(), nn::Linear(64, 1)};
  const inspan::DistributedDataParallel model(layers, alone ? world.split(world.rank()) : world,
                                              {.channels_last = is_cnn});
  torch::optim::Adam optimizer(model.parameters());
  torch::manual_seed(1 + world.rank());
  const at::Tensor input =
      (is_cnn ? at::randn({8, 3, 224, 224}) : at::randn({32, 20})).to(world.device());
  const at::Tensor target =
      (is_cnn ? at::randint(5, {8}, at::kLong) : at::randn({32, 1})).to(world.device());
  std::vector<at::Tensor> losses;
  world.barrier();
  const double seconds = median_seconds(world, steps, [&] {
    optimizer.zero_grad();
    const at::Tensor output = model(input);
    const at::Tensor loss =
        is_cnn ? at::cross_entropy_loss(output, target) : at::mse_loss(output, target);
    loss.backward();
    optimizer.step();
    losses.push_back(loss.detach());
  });
  // The slower rank counts, as it does when they wait for each other.
  const at::Tensor slowest = at::scalar_tensor(seconds, at::kDouble);
  world.all_reduce(slowest, inspan::Reduce::max);
  return {slowest.item<double>(), losses.at(2).item<double>()};
}

// `alone` is plain LibTorch on the whole batch.
std::pair<double, double> time_pipeline(const World& world, int steps, bool alone) {
  nn::Sequential layers;
  for (int i = 0; i < 16; ++i) layers->extend(*nn::Sequential(nn::Linear(512, 512), nn::Tanh()));
  const inspan::Batch batch{
      {at::randn({2048, 512}).to(world.device()), at::randn({2048, 512}).to(world.device())}};
  const auto criterion = [](const at::Tensor& output, const inspan::Batch& part) {
    return at::mse_loss(output, part.target());
  };
  inspan::Pipeline model(layers, world, {.micro_batches = 8});
  torch::optim::SGD optimizer(model.parameters(), 1);
  at::Tensor loss;
  const double seconds = median_seconds(world, steps, [&] {
    if (alone) {
      optimizer.zero_grad();
      loss = criterion(layers->forward(batch.input()), batch);
      loss.backward();
    } else {
      loss = model.forward_backward(batch, criterion);
    }
    optimizer.step();
  });
  return {seconds, loss.item<double>()};
}

std::int64_t peak_kibibytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  status >> word;
  return std::stoll(word);
}

std::pair<double, double> time_blocks(const World& world, int steps, bool recomputes) {
  std::vector<nn::Sequential> blocks;
  blocks.reserve(16);
  for (int i = 0; i < 16; ++i) {
    // With braces, the layers draw their weights in the same order as Python's.
    const nn::Sequential block{nn::LayerNorm(nn::LayerNormOptions({128})), nn::Linear(128, 512),
                               nn::GELU(), nn::Linear(512, 128)};
    blocks.push_back(block);
  }
  const at::Tensor input = at::randn({8192, 128});
  const std::int64_t before = peak_kibibytes();
  const double seconds = median_seconds(world, steps, [&] {
    at::Tensor x = input;
    for (auto& block : blocks)
      x = x + (recomputes ? inspan::recompute(block, x) : block->forward(x));
    x.square().mean().backward();
  });
  std::cout << peak_kibibytes() - before << ' ';
  return {seconds, blocks.front()->parameters().front().grad().norm().item<double>()};
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto world = World::from_environment();
  const std::string& work = words.at(0);
  const int number = std::stoi(words.at(1));
  const bool alone = words.back() == "alone";
  torch::manual_seed(0);
  const auto [seconds, check] =
      work == "all-reduce" ? time_all_reduce(world, number, std::stoi(words.at(2)))
      : work == "blocks"   ? time_blocks(world, number, words.back() == "recompute")
      : work == "pipeline" ? time_pipeline(world, number, alone)
                           : time_steps(world, work == "cnn", number, alone);
  if (world.rank() == 0) std::cout << seconds << ' ' << check << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}

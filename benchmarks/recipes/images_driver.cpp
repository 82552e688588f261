// The image loader on one thread. images_peer.py does the same work with torchvision.
//
// usage: inspan-bench-images (load | load-cached) FOLDER EPOCHS
//        inspan-bench-images list FOLDER
//
// It prints the median seconds for an image and the mean of their values, or the seconds to list
// and shuffle a folder, its size, and the peak KiB of the process.

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>

#include "inspan/image_dataset.h"
#include "inspan/loader.h"

namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

void time_loading(const std::string& folder, int epochs, bool is_cached) {
  const auto dataset = std::make_shared<inspan::ImageDataset>(
      inspan::ImageFolder(folder), inspan::ImageOptions{.augment = inspan::Augment::crop,
                                                        .cache_bytes = is_cached ? 1LL << 32 : 0,
                                                        .strict = true});
  inspan::Loader loader(dataset, inspan::World::from_environment({.cpu = true}), {.batch_size = 32},
                        {.threads = 0});
  std::vector<double> times;
  double mean = 0;
  for (int epoch = 0; epoch <= epochs; ++epoch) {
    const auto start = Clock::now();
    for (const inspan::Batch& batch : loader) {
      // The first epoch warms up, and is checked.
      if (epoch == 0) mean += batch.input().mean().item<double>() * batch.size() / dataset->size();
    }
    if (epoch > 0) times.push_back(seconds_since(start) / dataset->size());
  }
  std::ranges::sort(times);
  std::cout << times[times.size() / 2] << ' ' << mean << '\n';
}

void time_listing(const std::string& root) {
  const auto start = Clock::now();
  const inspan::ImageFolder folder(root);
  inspan::DistributedSampler(folder.size(), {}, {}).next();
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  status >> word;
  std::cout << seconds_since(start) << ' ' << folder.size() << ' ' << word << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "list") {
    time_listing(words.at(1));
  } else {
    time_loading(words.at(1), std::stoi(words.at(2)), words.at(0) == "load-cached");
  }
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}

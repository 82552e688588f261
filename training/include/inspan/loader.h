#pragma once

#include <chrono>
#include <iterator>
#include <memory>
#include <optional>

#include "inspan/batch.h"
#include "inspan/dataset.h"

namespace inspan {

struct LoaderOptions {
  // With 0, the caller's thread loads each batch when it is needed.
  int threads = 2;
  // How many batches may be ready or under way. At least one a thread.
  int prefetch = 4;
};

// Gives batches on the world's device, the same for any number of threads. A loop over it runs to
// the end of the current epoch, and the next loop starts the next; for evaluation, each loop starts
// at the first sample. What the dataset throws is thrown in place of that batch.
class Loader {
 public:
  Loader(std::shared_ptr<const Dataset> dataset, const World& world, const SamplerOptions& sampling,
         const LoaderOptions& options = {});
  Loader(Loader&&) noexcept;
  Loader& operator=(Loader&&) noexcept;
  ~Loader();

  class Iterator {
   public:
    Iterator(Loader& loader, std::int64_t batches) : loader_(&loader), left_(batches) { ++*this; }
    Batch& operator*() { return batch_; }
    Iterator& operator++();
    bool operator==(std::default_sentinel_t /*end*/) const { return left_ < 0; }

   private:
    Loader* loader_;
    std::int64_t left_;
    Batch batch_;
  };

  Iterator begin();
  std::default_sentinel_t end() const { return {}; }

  const World& world() const;
  // At the batches that have been given out, however many more are ready.
  const DistributedSampler& sampler() const;
  std::int64_t epoch() const { return sampler().epoch(); }
  // How long computing has waited for batches. On a GPU, asking waits for the device.
  std::chrono::duration<double> waiting_time() const;

  State state() const { return sampler().state(); }
  void load_state(const State& state);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace inspan

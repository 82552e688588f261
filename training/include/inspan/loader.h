#pragma once

#include <chrono>
#include <iterator>
#include <memory>
#include <optional>

#include "inspan/batch.h"
#include "inspan/dataset.h"

namespace inspan {

struct LoaderOptions {
  // Background threads that load batches. With 0, the calling thread loads each batch on demand.
  int threads = 2;
  // How many batches may be ready or being loaded at once. At least one per thread is allowed.
  int prefetch = 4;
};

// Yields batches on the world's device. The batches are the same for any number of threads. A
// range-for loop over a Loader runs to the end of the current epoch, and the next loop starts the
// next epoch. With `.evaluation = true`, every loop starts at the first sample. If the dataset
// throws, the exception is rethrown when the loop reaches that batch.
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
  // The sampler's position counts the batches that the loop has received, not prefetched ones.
  const DistributedSampler& sampler() const;
  std::int64_t epoch() const { return sampler().epoch(); }
  // The total time that computation has waited for batches. On a GPU, this call waits for the
  // device.
  std::chrono::duration<double> waiting_time() const;

  State state() const { return sampler().state(); }
  void load_state(const State& state);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace inspan

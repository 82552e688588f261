#pragma once

#include <cstdint>
#include <vector>

#include "inspan/state.h"
#include "inspan/world.h"

namespace inspan {

struct SamplerOptions {
  // Of all ranks together, so that the batches do not depend on how many there are.
  std::int64_t batch_size = 1;
  std::uint64_t seed = 0;
  bool shuffle = true;
  bool drop_last = false;
  // Every sample once, in order, and no filler. Ranks may then take different numbers of steps.
  bool evaluation = false;
  // One for each sample, to have samples of like length share a batch. An epoch then starts with
  // its longest batch, so that memory runs out at once or never. Without shuffling, all go by
  // length.
  std::vector<std::int64_t> lengths;
};

// The samples that one rank takes from one global batch.
struct Share {
  std::vector<std::int64_t> indices;
  // As in Batch. In training, a rank for which no sample is left gets a filler of weight 0, so that
  // it still takes the step.
  double weight = 1;
  std::int64_t epoch = 0;
  std::uint64_t seed = 0;
  // With SamplerOptions::lengths, the longest of the global batch. Ranks that pad to it have equal
  // work, and the same batch as any other number of ranks.
  std::int64_t length = 0;

  // For augmenting one sample: the same for any number of ranks and threads, and new each epoch.
  std::uint64_t seed_for(std::int64_t index) const;
};

// Deals the samples out, in a new order each epoch. It never communicates.
class DistributedSampler {
 public:
  DistributedSampler(std::int64_t samples, const World& world, const SamplerOptions& options);

  const SamplerOptions& options() const { return options_; }
  std::int64_t steps_per_epoch() const { return steps_per_epoch_; }
  // How many shares it has given, over all epochs.
  std::int64_t step() const { return step_; }
  // That of the next share, from 0.
  std::int64_t epoch() const;

  // After an epoch's last share comes the first of the next.
  Share next();
  void seek(std::int64_t step);

  State state() const;
  // Refuses the state of a sampler with other options. The number of ranks may differ.
  void load_state(const State& state);

 private:
  void arrange(std::int64_t epoch);

  std::int64_t samples_;
  int rank_;
  int ranks_;
  SamplerOptions options_;
  std::int64_t steps_per_epoch_ = 0;
  std::int64_t step_ = 0;
  std::int64_t arranged_epoch_ = -1;
  std::vector<std::int64_t> order_;
};

}  // namespace inspan

#pragma once

#include <cstdint>
#include <vector>

#include "inspan/state.h"
#include "inspan/world.h"

namespace inspan {

struct SamplerOptions {
  // The global batch size, over all ranks, so that the batches do not depend on the number of
  // ranks.
  std::int64_t batch_size = 1;
  std::uint64_t seed = 0;
  bool shuffle = true;
  bool drop_last = false;
  // Yield every sample exactly once, without shuffling and without filler batches. Ranks may then
  // take different numbers of steps.
  bool evaluation = false;
  // The length of each sample. If given, samples of similar length are batched together. Each epoch
  // then starts with its longest batch, so that memory runs out either at once or never. Without
  // shuffling, the whole dataset is sorted by length.
  std::vector<std::int64_t> lengths;
  // A weight for each sample. If given, an epoch draws as many samples as the dataset has, with
  // replacement and in proportion to their weights, like WeightedRandomSampler.
  std::vector<double> weights;
};

// The samples that one rank takes from one global batch.
struct Share {
  std::vector<std::int64_t> indices;
  // See Batch::weight. In training, a rank that has no sample left gets a filler of weight 0, so
  // that it still takes part in the step.
  double weight = 1;
  std::int64_t epoch = 0;
  std::uint64_t seed = 0;
  // With SamplerOptions::lengths, the length of the longest sample in the global batch. If every
  // rank pads to it, the ranks have equal work, and the padded batch is the same for any number of
  // ranks.
  std::int64_t length = 0;

  // A seed for augmenting the sample `index`. It is the same for any number of ranks and threads,
  // and different in each epoch.
  std::uint64_t seed_for(std::int64_t index) const;
};

// Divides the samples among the ranks, in a new order each epoch. It never communicates.
class DistributedSampler {
 public:
  DistributedSampler(std::int64_t samples, const World& world, const SamplerOptions& options);

  const SamplerOptions& options() const { return options_; }
  std::int64_t steps_per_epoch() const { return steps_per_epoch_; }
  // How many shares next() has returned, over all epochs.
  std::int64_t step() const { return step_; }
  // The epoch of the next share, counted from 0.
  std::int64_t epoch() const;

  // Returns this rank's share of the next batch. At the end of an epoch it goes on into the next.
  Share next();
  void seek(std::int64_t step);

  State state() const;
  // Throws if the dataset size, batch_size, seed, shuffle, drop_last or weights differ from the
  // saved ones, or if only one of the two samplers has `lengths`. The number of ranks may differ.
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

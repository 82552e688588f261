#include "inspan/sampler.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>
#include <span>

#include "base/error.h"
#include "core/order.h"
#include "state/entries.h"

namespace inspan {
namespace {

// With replacement.
void draw_by_weight(std::span<std::int64_t> order, const std::vector<double>& weights,
                    std::mt19937_64& engine) {
  std::vector<double> ends(weights.size());
  std::partial_sum(weights.begin(), weights.end(), ends.begin());
  // The product below can round up to the total, which belongs to the last sample with a weight.
  const auto last = std::ranges::lower_bound(ends, ends.back());
  for (std::int64_t& index : order)
    index = std::upper_bound(ends.begin(), last, draw_fraction(engine) * *last) - ends.begin();
}

void check_weights(std::int64_t samples, const SamplerOptions& options) {
  const auto& weights = options.weights;
  if (weights.empty()) return;
  if (std::ssize(weights) != samples)
    throw Error("there are {} weights for {} samples", weights.size(), samples);
  if (!options.shuffle || options.evaluation)
    throw Error("weights draw samples at random, so they need shuffle, and no evaluation");
  const auto bad = std::ranges::find_if(weights, [](double x) { return std::isnan(x) || x < 0; });
  if (bad != weights.end())
    throw Error("sample {} has the weight {}; it must be 0 or more", bad - weights.begin(), *bad);
  if (const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
      sum == 0 || std::isinf(sum))
    throw Error("the weights must have a finite sum above 0 (got {})", sum);
}

std::int64_t hash_of(std::span<const double> weights) {
  std::uint64_t hash = 0;
  for (const double weight : weights)
    hash = sample_seed(hash, 0, std::bit_cast<std::int64_t>(weight));
  return static_cast<std::int64_t>(hash);
}

void sort_longest_first(std::span<std::int64_t> samples, const std::vector<std::int64_t>& lengths) {
  std::ranges::stable_sort(samples, std::greater(), [&](std::int64_t i) { return lengths[i]; });
}

// Sorting only 50 batches at a time leaves little padding, and still mixes the samples anew in
// each epoch. Those of a last, smaller batch stay as they are.
void group_by_length(std::vector<std::int64_t>& order, const SamplerOptions& options,
                     std::mt19937_64& engine) {
  constexpr std::int64_t batches_sorted = 50;
  const std::int64_t size = options.batch_size;
  const std::int64_t count = std::ssize(order) / size;
  if (count == 0) return;
  std::vector<std::int64_t> sorted = order;
  for (std::int64_t at = 0; at < count; at += batches_sorted) {
    sort_longest_first(
        std::span(sorted).subspan(at * size, std::min(batches_sorted, count - at) * size),
        options.lengths);
  }
  std::vector<std::int64_t> batches(count);
  std::iota(batches.begin(), batches.end(), 0);
  shuffle_indices(batches, engine);
  const auto length_of = [&](std::int64_t batch) { return options.lengths[sorted[batch * size]]; };
  std::iter_swap(batches.begin(), std::ranges::max_element(batches, {}, length_of));
  for (std::int64_t at = 0; at < count; ++at)
    std::copy_n(sorted.begin() + (batches[at] * size), size, order.begin() + (at * size));
}

std::map<std::string, std::int64_t> settings_of(std::int64_t samples,
                                                const SamplerOptions& options) {
  return {{"samples", samples},
          {"batch_size", options.batch_size},
          {"seed", static_cast<std::int64_t>(options.seed)},
          {"shuffle", options.shuffle},
          {"drop_last", options.drop_last}};
}

}  // namespace

std::uint64_t Share::seed_for(std::int64_t index) const {
  return sample_seed(seed, epoch, index);
}

DistributedSampler::DistributedSampler(std::int64_t samples, const World& world,
                                       const SamplerOptions& options)
    : samples_(samples), rank_(world.rank()), ranks_(world.size()), options_(options) {
  const std::int64_t batch = options.batch_size;
  if (samples < 1) throw Error("the dataset has no samples");
  if (batch < 1) throw Error("batch_size must be at least 1 (got {})", batch);
  if (!options.lengths.empty() && std::ssize(options.lengths) != samples)
    throw Error("there are {} lengths for {} samples", options.lengths.size(), samples);
  check_weights(samples, options);
  if (options.evaluation) options_.shuffle = options_.drop_last = false;
  if (options_.drop_last && samples < batch)
    throw Error("drop_last leaves no batch: {} samples are fewer than a batch of {}", samples,
                batch);
  // Lower ranks are served first, so in evaluation a batch has nothing for those beyond its size.
  const std::int64_t least = options.evaluation ? rank_ + 1 : 1;
  const bool takes_rest = !options_.drop_last && samples % batch >= least;
  if (batch >= least) steps_per_epoch_ = (samples / batch) + (takes_rest ? 1 : 0);
}

std::int64_t DistributedSampler::epoch() const {
  return step_ / std::max<std::int64_t>(steps_per_epoch_, 1);
}

void DistributedSampler::arrange(std::int64_t epoch) {
  if (std::exchange(arranged_epoch_, epoch) == epoch) return;
  order_.resize(samples_);
  std::iota(order_.begin(), order_.end(), 0);
  if (!options_.shuffle) return sort_longest_first(order_, options_.lengths);
  auto engine = engine_for_epoch(options_.seed, epoch);
  if (options_.weights.empty()) {
    shuffle_indices(order_, engine);
  } else {
    draw_by_weight(order_, options_.weights, engine);
  }
  if (!options_.lengths.empty()) group_by_length(order_, options_, engine);
}

Share DistributedSampler::next() {
  if (steps_per_epoch_ == 0) throw Error("rank {} has no share of this evaluation", rank_);
  Share share{.epoch = epoch(), .seed = options_.seed};
  // A sample that is drawn again in the same epoch is augmented in another way.
  if (!options_.weights.empty()) share.seed = sample_seed(options_.seed, share.epoch, step_);
  const bool is_arranged = options_.shuffle || !options_.lengths.empty();
  if (is_arranged) arrange(share.epoch);
  const std::int64_t first = step_++ % steps_per_epoch_ * options_.batch_size;
  const std::int64_t total = std::min(options_.batch_size, samples_ - first);
  const auto start_of = [&](std::int64_t rank) {
    return first + (total / ranks_ * rank) + std::min(rank, total % ranks_);
  };
  const auto sample_at = [&](std::int64_t at) { return is_arranged ? order_[at] : at; };
  for (std::int64_t at = start_of(rank_); at < start_of(rank_ + 1); ++at)
    share.indices.push_back(sample_at(at));
  share.weight =
      static_cast<double>(std::ssize(share.indices) * ranks_) / static_cast<double>(total);
  // Two, since BatchNorm refuses to train on one.
  if (share.indices.empty()) share.indices = {sample_at(first), sample_at((first + 1) % samples_)};
  if (options_.lengths.empty()) return share;
  // The second may be of another batch, and longer.
  if (share.weight == 0) share.indices.back() = share.indices.front();
  for (std::int64_t at = first; at < first + total; ++at)
    share.length = std::max(share.length, options_.lengths[sample_at(at)]);
  return share;
}

void DistributedSampler::seek(std::int64_t step) {
  if (step < 0) throw Error("a sampler cannot go to step {}", step);
  step_ = step;
}

State DistributedSampler::state() const {
  State state{{"step", integer_entry(step_)}};
  for (const auto& [name, value] : settings_of(samples_, options_))
    state[name] = integer_entry(value);
  if (!options_.lengths.empty()) state["grouped"] = integer_entry(1);
  if (!options_.weights.empty()) state["weights"] = integer_entry(hash_of(options_.weights));
  return state;
}

void DistributedSampler::load_state(const State& state) {
  for (const auto& [name, value] : settings_of(samples_, options_)) {
    if (integer_in(state, name) != value)
      throw Error("{} was {}, and is now {}", name, integer_in(state, name), value);
  }
  if (state.contains("grouped") == options_.lengths.empty())
    throw Error("the samples were {}grouped by length", options_.lengths.empty() ? "" : "not ");
  if ((state.contains("weights") ? integer_in(state, "weights") : 0) != hash_of(options_.weights))
    throw Error("the samples had other weights");
  seek(integer_in(state, "step"));
}

}  // namespace inspan

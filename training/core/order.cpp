#include "core/order.h"

#include <cmath>
#include <utility>

namespace inspan {
namespace {

// The finaliser of SplitMix64.
std::uint64_t scramble(std::uint64_t bits) {
  bits += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace

std::mt19937_64 engine_for_epoch(std::uint64_t seed, std::int64_t epoch) {
  std::seed_seq words{seed, seed >> 32, static_cast<std::uint64_t>(epoch)};
  return std::mt19937_64(words);
}

void shuffle_indices(std::span<std::int64_t> indices, std::mt19937_64& engine) {
  for (std::size_t left = indices.size(); left > 1; --left)
    std::swap(indices[left - 1], indices[engine() % left]);
}

double draw_fraction(std::mt19937_64& engine) {
  return std::ldexp(static_cast<double>(engine() >> 11), -53);
}

std::uint64_t sample_seed(std::uint64_t seed, std::int64_t epoch, std::int64_t index) {
  return scramble(scramble(scramble(seed) + epoch) + index);
}

}  // namespace inspan

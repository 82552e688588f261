#pragma once

#include <cstdint>
#include <random>
#include <span>

// The random choices of the samplers, which the C++ and Python loaders share. The standard fixes an
// engine's numbers, but not what std::shuffle or a distribution makes of them, and a checkpoint has
// to resume into the same order under any build.
namespace inspan {

std::mt19937_64 engine_for_epoch(std::uint64_t seed, std::int64_t epoch);
void shuffle_indices(std::span<std::int64_t> indices, std::mt19937_64& engine);
// From 0 up to, but not including, 1.
double draw_fraction(std::mt19937_64& engine);

// The seed for augmenting one sample in one epoch.
std::uint64_t sample_seed(std::uint64_t seed, std::int64_t epoch, std::int64_t index);

}  // namespace inspan

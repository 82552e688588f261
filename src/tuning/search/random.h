#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>

namespace inspan {

// The standard fixes the engine's output but not its distributions', so those are spelt out here
// and one seed gives one search with any compiler.
class Random {
 public:
  // Each trial number is a stream of its own, so workers with one seed do not repeat each other.
  Random(std::uint64_t seed, std::uint64_t stream) : engine_(std::mt19937_64(seed)() + stream) {}

  // In [0, 1).
  double uniform() { return static_cast<double>(engine_() >> 11U) * 0x1p-53; }
  std::uint64_t below(std::uint64_t bound) { return engine_() % bound; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace inspan

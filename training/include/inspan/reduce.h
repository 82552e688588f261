#pragma once

#include <cstdint>

namespace inspan {

// How the ranks' tensors become one. `mean` is for floating-point tensors.
enum class Reduce : std::uint8_t { sum, mean, product, min, max };

}  // namespace inspan

#pragma once

#include <cstdint>

namespace inspan {

// How a reduction combines the ranks' tensors. `mean` needs floating-point or complex tensors.
enum class Reduce : std::uint8_t { sum, mean, product, min, max };

}  // namespace inspan

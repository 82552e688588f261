#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "inspan/reduce.h"

namespace inspan {

enum class Element : std::uint8_t {
  float32,
  float64,
  float16,
  bfloat16,
  int8,
  uint8,
  int32,
  int64,
  boolean
};

std::size_t size_of(Element type);
std::string_view name_of(Element type);
std::string_view name_of(Reduce op);

// Combines `count` elements of two or more `sources`, in their order, so that the result does not
// depend on who computes it. 16-bit numbers are combined as float32 and rounded once. The result
// goes to `out`, and to `copy` unless that is null. Either may be one of the sources.
void combine_elements(std::span<const std::byte* const> sources, std::byte* out, std::byte* copy,
                      std::size_t count, Element type, Reduce op);

}  // namespace inspan

#pragma once

#include <cstdint>
#include <string>

#include "inspan/state.h"

namespace inspan {

// Throws if it is missing.
at::Tensor entry_in(const State& state, const std::string& name);

at::Tensor integer_entry(std::int64_t value);
std::int64_t integer_in(const State& state, const std::string& name);

}  // namespace inspan

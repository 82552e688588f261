#pragma once

#include "inspan/state.h"
#include "inspan/world.h"

namespace inspan {

// All ranks' entries, on rank 0's CPU, and nothing on the others. No two ranks may use one name.
State merge_on_rank_0(const State& own, const World& world);

}  // namespace inspan

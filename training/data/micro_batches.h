#pragma once

#include "inspan/batch.h"

namespace inspan {

// Throws unless it has samples, and as many in each tensor.
void check_batch(const Batch& batch);

// Into `parts` that differ by at most one sample, or fewer if it has too few samples.
std::vector<Batch> cut_evenly(const Batch& batch, std::int64_t parts);

}  // namespace inspan

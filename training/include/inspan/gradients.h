#pragma once

#include <vector>

#include "inspan/world.h"

namespace inspan {

// Scales the gradients down to a joint norm of `max_norm`, and returns the norm that they had,
// without waiting for a GPU. Where the model is spread over ranks, `shards` has those ranks, and
// all of them call.
at::Tensor clip_grad_norm(const std::vector<at::Tensor>& parameters, double max_norm,
                          const World& shards = {});

}  // namespace inspan

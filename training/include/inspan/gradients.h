#pragma once

#include <vector>

#include "inspan/world.h"

namespace inspan {

// The total norm of the gradients. It does not wait for the GPU. `shards` is as below.
at::Tensor grad_norm(const std::vector<at::Tensor>& parameters, const World& shards = {});

// Scales the gradients down so that their total norm is at most `max_norm`, and returns the norm
// before clipping. It does not wait for the GPU. If the model is split across ranks, as in a
// pipeline, pass those ranks as `shards`; each of them must then call it.
at::Tensor clip_grad_norm(const std::vector<at::Tensor>& parameters, double max_norm,
                          const World& shards = {});

}  // namespace inspan

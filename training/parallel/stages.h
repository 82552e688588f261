#pragma once

#include <torch/nn/modules/container/sequential.h>

#include <cstddef>
#include <vector>

#include "inspan/world.h"

// Which layers a stage holds.
namespace inspan {

// The first layer of each stage after the first, such that the heaviest stage is lightest.
std::vector<std::size_t> balanced_cuts(const std::vector<std::int64_t>& weights, int stages);

// This rank's layers of `model`, under their names in it. With no cuts, it balances parameters.
torch::nn::Sequential cut_stage(const torch::nn::Sequential& model, std::vector<std::size_t> cuts,
                                const World& stages);

// Numbers this rank's layers on from those of the stages before it. A collective.
torch::nn::Sequential renumber_stage(const torch::nn::Sequential& layers, const World& stages);

}  // namespace inspan

#pragma once

#include <functional>
#include <map>
#include <string>

#include "inspan/loader.h"

namespace inspan {

using Metrics = std::map<std::string, double>;
// Returns each metric's mean over one batch, by name, as a tensor of one element. It must return
// the same names for every batch.
using Measure = std::function<std::map<std::string, at::Tensor>(const Batch&)>;

// Returns each metric's mean over the whole dataset, on every rank. It runs with `module` in
// evaluation mode and without gradients. Every rank of the loader's world must call it, and the
// loader must have been made with `.evaluation = true`.
Metrics evaluate(torch::nn::Module& module, Loader& loader, const Measure& measure);

}  // namespace inspan

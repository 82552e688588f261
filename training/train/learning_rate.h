#pragma once

#include <torch/optim/optimizer.h>

namespace inspan {

// Throws if all its rates are 0, as a schedule that has ended leaves them.
void check_learning_rate(const torch::optim::Optimizer& optimizer);

}  // namespace inspan

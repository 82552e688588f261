#pragma once

#include <torch/optim/optimizer.h>

#include <algorithm>

#include "base/error.h"

namespace inspan {

// Throws if all its rates are 0, as a schedule that has ended leaves them.
inline void check_learning_rate(const torch::optim::Optimizer& optimizer) {
  const auto is_still = [](const auto& group) { return group.options().get_lr() == 0; };
  if (std::ranges::all_of(optimizer.param_groups(), is_still))
    throw Error("the learning rate is 0, so nothing would be learnt; has a schedule ended?");
}

}  // namespace inspan

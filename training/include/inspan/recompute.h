#pragma once

#include <torch/nn/module.h>

#include <functional>
#include <memory>
#include <vector>

namespace inspan {

using TensorFunction = std::function<std::vector<at::Tensor>(const std::vector<at::Tensor>&)>;

namespace detail {
std::vector<at::Tensor> recompute_function(TensorFunction function,
                                           const std::vector<at::Tensor>& inputs,
                                           std::vector<at::Tensor> buffers);
}

// Activation checkpointing. It returns `function(inputs)`, but keeps only the inputs for the
// backward pass, which calls the function again with the same random numbers and autocasting.
//
// The function is called after this returns, so it must capture by value whatever may have changed
// or gone by then. It may use any parameters, but other tensors that need gradients must be among
// the inputs. `buffers`, such as BatchNorm's statistics, are left as the first call made them.
template <typename Function>
std::vector<at::Tensor> recompute(Function function, const std::vector<at::Tensor>& inputs,
                                  std::vector<at::Tensor> buffers = {}) {
  return detail::recompute_function(std::move(function), inputs, std::move(buffers));
}

// The same for a ModuleHolder or a shared_ptr to a module, whose forward() takes tensors and
// returns one:
//   x = inspan::recompute(block, x, mask);
template <typename Holder, typename... Inputs>
  requires requires(Holder module) { module->buffers(); }
at::Tensor recompute(Holder module, const Inputs&... inputs) {
  auto buffers = module->buffers();
  const auto forward = [module](const std::vector<at::Tensor>& given) mutable {
    return [&]<std::size_t... Numbers>(std::index_sequence<Numbers...>) {
      return std::vector<at::Tensor>{module->forward(given[Numbers]...)};
    }(std::index_sequence_for<Inputs...>());
  };
  return detail::recompute_function(forward, std::vector<at::Tensor>{inputs...}, std::move(buffers))
      .front();
}

}  // namespace inspan

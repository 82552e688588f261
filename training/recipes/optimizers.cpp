#include "recipes/optimizers.h"

#include <ATen/Functions.h>

namespace inspan {

at::Tensor FusedAdamW::step(LossClosure closure) {
  using torch::optim::AdamWParamState;
  at::Tensor loss = closure ? closure() : at::Tensor();
  const at::NoGradGuard no_graph;
  for (auto& group : param_groups()) {
    std::vector<at::Tensor> gradients;
    std::vector<at::Tensor> means;
    std::vector<at::Tensor> squares;
    std::int64_t steps = 0;
    for (const auto& parameter : group.params()) {
      auto& slot = state_[parameter.unsafeGetTensorImpl()];
      if (!slot) slot = std::make_unique<AdamWParamState>();
      auto& state = dynamic_cast<AdamWParamState&>(*slot);
      if (state.step() == 0)
        state.exp_avg(at::zeros_like(parameter)).exp_avg_sq(at::zeros_like(parameter));
      steps = ++state.step();
      gradients.push_back(parameter.grad().contiguous());
      means.push_back(state.exp_avg());
      squares.push_back(state.exp_avg_sq());
    }
    const auto& options = dynamic_cast<const torch::optim::AdamWOptions&>(group.options());
    const std::vector counts(means.size(), at::full({}, steps, means.at(0).options()));
    at::_fused_adamw_(group.params(), gradients, means, squares, {}, counts, options.lr(),
                      std::get<0>(options.betas()), std::get<1>(options.betas()),
                      options.weight_decay(), options.eps(), /*amsgrad=*/false, /*maximize=*/false);
  }
  return loss;
}

}  // namespace inspan

#include "inspan/optimizers.h"

#include <ATen/Functions.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "parallel/tied_weights.h"

namespace inspan {
namespace {

using torch::optim::Optimizer;

// A parameter that has a gradient.
struct Steppable {
  at::Tensor parameter;
  std::size_t group = 0;

  void* key() const { return parameter.unsafeGetTensorImpl(); }
};

std::vector<Steppable> steppable_in(const Optimizer& optimizer) {
  std::vector<Steppable> found;
  SeenWeights seen;
  for (std::size_t group = 0; group < optimizer.param_groups().size(); ++group) {
    for (const auto& parameter : optimizer.param_groups()[group].params()) {
      if (parameter.grad().defined() && seen.is_new(parameter)) found.push_back({parameter, group});
    }
  }
  return found;
}

bool has_fused_kernel(const Steppable& entry) {
  const at::Tensor& parameter = entry.parameter;
  const bool has_kernel = parameter.is_cuda() || (parameter.is_cpu() && parameter.itemsize() >= 4);
  return has_kernel && parameter.is_floating_point() && parameter.layout() == at::kStrided &&
         parameter.grad().layout() == at::kStrided && parameter.is_non_overlapping_and_dense();
}

// The kernels walk through memory and ignore strides, so gradients and state need the parameter's
// own layout, such as channels-last. A checkpoint may hold another.
const at::Tensor& match_layout(at::Tensor& tensor, const at::Tensor& parameter) {
  if (tensor.strides() != parameter.strides() || tensor.device() != parameter.device() ||
      tensor.dtype() != parameter.dtype()) {
    tensor = at::empty_strided(parameter.sizes(), parameter.strides(), parameter.options())
                 .copy_(tensor);
  }
  return tensor;
}

// What one call of a kernel updates.
struct KernelCall {
  std::vector<at::Tensor> parameters;
  std::vector<at::Tensor> gradients;
  std::array<std::vector<at::Tensor>, 3> states;

  void add(const at::Tensor& parameter, std::initializer_list<at::Tensor*> state) {
    parameters.push_back(parameter);
    gradients.push_back(match_layout(parameter.mutable_grad(), parameter));
    for (std::size_t i = 0; at::Tensor* tensor : state) {
      if (tensor->defined()) states.at(i).push_back(match_layout(*tensor, parameter));
      ++i;
    }
  }

  std::optional<at::Tensor> on_own_device(const at::Tensor& skip) const {
    if (!skip.defined()) return std::nullopt;
    return skip.to(parameters.front().device());
  }
};

// Parameters share a call if they agree in their group, their step, their device and their dtype.
using CallKey = std::tuple<std::size_t, std::int64_t, int, at::ScalarType>;

CallKey call_for(const Steppable& entry, std::int64_t step) {
  return {entry.group, step, entry.parameter.get_device(), entry.parameter.scalar_type()};
}

at::Tensor evaluate_closure(const Optimizer::LossClosure& closure) {
  const at::AutoGradMode with_graph(true);
  return closure ? closure() : at::Tensor();
}

}  // namespace

at::Tensor FusedAdamW::step(LossClosure closure) {
  at::Tensor loss = evaluate_closure(closure);
  correct_step_counts();
  if (std::ranges::all_of(steppable_in(*this), has_fused_kernel)) {
    run_kernels({});
  } else {
    AdamW::step();
  }
  return loss;
}

void FusedAdamW::step_unless(const at::Tensor& skip) {
  const auto entries = steppable_in(*this);
  const auto is_ready = [&](const Steppable& entry) {
    return has_fused_kernel(entry) && state_.count(entry.key()) > 0;
  };
  if (std::ranges::equal(entries, stepped_, {}, &Steppable::key) &&
      std::ranges::all_of(entries, is_ready)) {
    run_kernels(skip);
    skipped_ = skipped_.defined() ? skipped_.add(skip) : skip.clone();
  } else if (skip.item<float>() == 0) {
    step();
  }
}

void FusedAdamW::run_kernels(const at::Tensor& skip) {
  using torch::optim::AdamWOptions;
  using torch::optim::AdamWParamState;
  const at::NoGradGuard no_graph;
  const auto options_of = [&](std::size_t group) -> const AdamWOptions& {
    return dynamic_cast<const AdamWOptions&>(param_groups_[group].options());
  };
  std::map<CallKey, KernelCall> calls;
  stepped_.clear();
  for (const Steppable& entry : steppable_in(*this)) {
    auto& slot = state_[stepped_.emplace_back(entry.key())];
    if (!slot) slot = std::make_unique<AdamWParamState>();
    auto& state = dynamic_cast<AdamWParamState&>(*slot);
    if (!state.exp_avg().defined())
      state.exp_avg(at::zeros_like(entry.parameter)).exp_avg_sq(at::zeros_like(entry.parameter));
    if (options_of(entry.group).amsgrad() && !state.max_exp_avg_sq().defined())
      state.max_exp_avg_sq(at::zeros_like(entry.parameter));
    calls[call_for(entry, ++state.step())].add(
        entry.parameter, {&state.exp_avg(), &state.exp_avg_sq(), &state.max_exp_avg_sq()});
  }
  for (const auto& [key, call] : calls) {
    const AdamWOptions& options = options_of(std::get<0>(key));
    const c10::Device device = call.parameters.front().device();
    const at::Tensor count = at::full({}, std::get<1>(key), at::device(device).dtype(at::kFloat));
    if (skipped_.defined()) count.sub_(skipped_.to(device));
    at::_fused_adamw_(call.parameters, call.gradients, call.states[0], call.states[1],
                      options.amsgrad() ? at::TensorList(call.states[2]) : at::TensorList(),
                      std::vector(call.parameters.size(), count), options.lr(),
                      std::get<0>(options.betas()), std::get<1>(options.betas()),
                      options.weight_decay(), options.eps(), options.amsgrad(), /*maximize=*/false,
                      /*grad_scale=*/{}, call.on_own_device(skip));
  }
}

void FusedAdamW::correct_step_counts() const {
  if (!skipped_.defined()) return;
  const auto skipped = std::exchange(skipped_, {}).item<std::int64_t>();
  for (void* key : stepped_) {
    if (const auto slot = state_.find(key); slot != state_.end())
      dynamic_cast<torch::optim::AdamWParamState&>(*slot->second).step() -= skipped;
  }
}

void FusedAdamW::save(torch::serialize::OutputArchive& archive) const {
  correct_step_counts();
  AdamW::save(archive);
}

void FusedAdamW::load(torch::serialize::InputArchive& archive) {
  skipped_ = at::Tensor();
  AdamW::load(archive);
}

at::Tensor FusedSGD::step(LossClosure closure) {
  at::Tensor loss = evaluate_closure(closure);
  if (std::ranges::all_of(steppable_in(*this), has_fused_kernel)) {
    run_kernels({});
  } else {
    SGD::step();
  }
  return loss;
}

void FusedSGD::step_unless(const at::Tensor& skip) {
  // A first step sets the momentum, so it must not be skipped without our knowing.
  const auto is_ready = [&](const Steppable& entry) {
    const auto& options = param_groups_[entry.group].options();
    return has_fused_kernel(entry) &&
           (state_.count(entry.key()) > 0 ||
            dynamic_cast<const torch::optim::SGDOptions&>(options).momentum() == 0);
  };
  if (std::ranges::all_of(steppable_in(*this), is_ready)) {
    run_kernels(skip);
  } else if (skip.item<float>() == 0) {
    step();
  }
}

void FusedSGD::run_kernels(const at::Tensor& skip) {
  using torch::optim::SGDOptions;
  using torch::optim::SGDParamState;
  const at::NoGradGuard no_graph;
  const auto options_of = [&](std::size_t group) -> const SGDOptions& {
    return dynamic_cast<const SGDOptions&>(param_groups_[group].options());
  };
  std::map<CallKey, KernelCall> calls;
  for (const Steppable& entry : steppable_in(*this)) {
    if (options_of(entry.group).momentum() == 0) {
      calls[call_for(entry, 0)].add(entry.parameter, {});
      continue;
    }
    auto& slot = state_[entry.key()];
    const bool is_first = !slot;
    if (is_first) slot = std::make_unique<SGDParamState>();
    auto& state = dynamic_cast<SGDParamState&>(*slot);
    if (is_first) state.momentum_buffer(at::zeros_like(entry.parameter));
    calls[call_for(entry, is_first ? 1 : 0)].add(entry.parameter, {&state.momentum_buffer()});
  }
  for (const auto& [key, call] : calls) {
    const SGDOptions& options = options_of(std::get<0>(key));
    at::_fused_sgd_(call.parameters, call.gradients, call.states[0], options.weight_decay(),
                    options.momentum(), options.lr(), options.dampening(), options.nesterov(),
                    /*maximize=*/false, /*is_first_step=*/std::get<1>(key) == 1, /*grad_scale=*/{},
                    call.on_own_device(skip));
  }
}

}  // namespace inspan

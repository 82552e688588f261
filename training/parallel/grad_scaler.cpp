#include "inspan/grad_scaler.h"

#include <ATen/Functions.h>
#include <ATen/TensorOperators.h>
#include <torch/optim/optimizer.h>

#include "base/error.h"
#include "inspan/optimizers.h"
#include "parallel/tied_weights.h"
#include "state/entries.h"

namespace inspan {

GradScaler::GradScaler(const World& world, const GradScalerOptions& options)
    : GradScaler(world.device(), options) {
  world_ = world;
}

GradScaler::GradScaler(c10::Device device, const GradScalerOptions& options)
    : options_(options),
      scale_(at::full({}, options.enabled ? options.initial_scale : 1.0,
                      at::device(device).dtype(at::kFloat))),
      good_steps_(at::zeros({}, at::device(device).dtype(at::kInt))) {
  if (options.initial_scale <= 0 || options.growth_factor <= 1 || options.growth_interval < 1 ||
      options.backoff_factor <= 0 || options.backoff_factor >= 1) {
    throw Error(
        "a GradScaler needs initial_scale above 0, growth_factor above 1, backoff_factor between 0 "
        "and 1, and growth_interval of at least 1");
  }
}

at::Tensor GradScaler::scale(const at::Tensor& loss) const {
  if (!options_.enabled) return loss;
  // The usual first scale is beyond fp16.
  return (loss.element_size() < 4 ? loss.to(at::kFloat) : loss) * scale_;
}

void GradScaler::unscale(torch::optim::Optimizer& optimizer) {
  if (!options_.enabled) return;
  if (checks_.contains(&optimizer))
    throw Error("these gradients have been unscaled already; call update() after each step");
  std::map<at::ScalarType, std::vector<at::Tensor>> gradients;
  SeenWeights seen;
  for (const auto& group : optimizer.param_groups()) {
    for (const auto& parameter : group.params()) {
      at::Tensor& gradient = parameter.mutable_grad();
      if (!gradient.defined() || !seen.is_new(parameter)) continue;
      if (gradient.scalar_type() == at::kHalf)
        throw Error("cannot unscale fp16 gradients; keep the parameters in fp32, and use Autocast");
      gradients[gradient.scalar_type()].push_back(gradient.is_sparse() ? gradient._values()
                                                                       : gradient);
    }
  }
  const at::NoGradGuard no_graph;
  at::Tensor overflowed = at::zeros_like(scale_);
  const at::Tensor inverse = scale_.to(at::kDouble).reciprocal().to(at::kFloat);
  for (const auto& [dtype, alike] : gradients)
    at::_amp_foreach_non_finite_check_and_unscale_(alike, overflowed, inverse);
  world_.all_reduce(overflowed, Reduce::max);
  checks_[&optimizer] = {.overflowed = overflowed};
}

const at::Tensor& GradScaler::begin_step(torch::optim::Optimizer& optimizer) {
  if (!checks_.contains(&optimizer)) unscale(optimizer);
  Check& check = checks_[&optimizer];
  if (std::exchange(check.has_stepped, true))
    throw Error("this optimizer has stepped already; call update() after each step");
  return check.overflowed;
}

bool GradScaler::step(torch::optim::Optimizer& optimizer) {
  if (options_.enabled && begin_step(optimizer).item<float>() != 0) return false;
  optimizer.step();
  return true;
}

void GradScaler::step_without_waiting(torch::optim::Optimizer& optimizer) {
  auto* fused = dynamic_cast<SkipsOnDevice*>(&optimizer);
  if (options_.enabled && fused != nullptr) return fused->step_unless(begin_step(optimizer));
  step(optimizer);
}

void GradScaler::update() {
  if (!options_.enabled) return;
  if (checks_.empty()) throw Error("GradScaler::update() needs a step() before it");
  at::Tensor overflowed = at::zeros_like(scale_);
  for (const auto& [optimizer, check] : std::exchange(checks_, {})) overflowed += check.overflowed;
  at::_amp_update_scale_(scale_, good_steps_, overflowed, options_.growth_factor,
                         options_.backoff_factor, options_.growth_interval);
}

double GradScaler::current_scale() const {
  return scale_.item<double>();
}

State GradScaler::state() const {
  if (!options_.enabled) return {};
  return {{"scale", scale_.clone()}, {"good_steps", good_steps_.clone()}};
}

void GradScaler::load_state(const State& state) {
  // A run may change its precision when it resumes.
  if (!options_.enabled || state.empty()) return;
  scale_.copy_(entry_in(state, "scale"));
  good_steps_.copy_(entry_in(state, "good_steps"));
}

}  // namespace inspan

#include "inspan/schedule.h"

#include <ATen/Functions.h>
#include <torch/optim/optimizer.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "state/entries.h"
#include "train/learning_rate.h"

namespace inspan {
namespace {

// `decay` takes the progress after the warm-up, from 0 to 1.
Curve after_warmup(std::int64_t steps, std::int64_t warmup, double (*decay)(double)) {
  if (warmup < 0 || steps <= warmup)
    throw Error("a schedule of {} steps cannot have a warm-up of {}", steps, warmup);
  return [=](std::int64_t step) {
    if (step < warmup) return static_cast<double>(step) / static_cast<double>(warmup);
    return decay(
        std::min(static_cast<double>(step - warmup) / static_cast<double>(steps - warmup), 1.0));
  };
}

}  // namespace

Curve linear_decay(std::int64_t steps, std::int64_t warmup) {
  return after_warmup(steps, warmup, [](double progress) { return 1 - progress; });
}

Curve cosine_decay(std::int64_t steps, std::int64_t warmup) {
  return after_warmup(steps, warmup, [](double progress) {
    return (1 + std::cos(std::numbers::pi * progress)) / 2;
  });
}

Schedule::Schedule(torch::optim::Optimizer& optimizer, Curve curve)
    : optimizer_(&optimizer), curve_(std::move(curve)) {
  check_learning_rate(optimizer);
  for (const auto& group : optimizer.param_groups()) rates_.push_back(group.options().get_lr());
  apply();
}

void Schedule::step() {
  ++step_;
  apply();
}

void Schedule::apply() const {
  for (std::size_t i = 0; i < rates_.size(); ++i)
    optimizer_->param_groups().at(i).options().set_lr(rates_[i] * curve_(step_));
}

State Schedule::state() const {
  return {{"step", integer_entry(step_)}, {"rates", at::tensor(rates_, at::kDouble)}};
}

void Schedule::load_state(const State& state) {
  const at::Tensor rates = entry_in(state, "rates");
  if (rates.numel() != std::ssize(rates_))
    throw Error("it has {} parameter groups, and the optimizer {}", rates.numel(), rates_.size());
  for (std::int64_t i = 0; i < rates.numel(); ++i) rates_[i] = rates[i].item<double>();
  step_ = integer_in(state, "step");
  apply();
}

}  // namespace inspan

#include "inspan/sync_batch_norm.h"

#include <ATen/Functions.h>
#include <ATen/TensorOperators.h>
#include <torch/csrc/autograd/custom_function.h>

#include <array>

#include "base/error.h"
#include "comm/group.h"
#include "inspan/autocast.h"

namespace inspan {
namespace {

// As [N, C, everything else], in at least float32.
at::Tensor by_channel(const at::Tensor& tensor) {
  return tensor.to(at::promote_types(tensor.scalar_type(), at::kFloat))
      .reshape({tensor.size(0), tensor.size(1), -1});
}

// The dimensions of that form which a channel's statistics cover.
constexpr std::array<std::int64_t, 2> across_samples{0, 2};

// A value for each channel, shaped to broadcast over `input`.
at::Tensor spread(const at::Tensor& values, const at::Tensor& input) {
  std::vector<std::int64_t> shape(input.dim(), 1);
  shape[1] = -1;
  return values.view(shape);
}

struct BatchStatistics : torch::CustomClassHolder {
  BatchStatistics(World ranks, const at::Tensor& input, double epsilon)
      : world(std::move(ranks)), is_counted(!world.group().has_filler()) {
    const at::Tensor values = by_channel(input.detach());
    const auto [own_variance, own_mean] = at::var_mean(values, across_samples, /*unbiased=*/false);
    const std::int64_t own_count = is_counted ? values.size(0) * values.size(2) : 0;
    const auto all =
        world.all_gather(at::stack({at::full_like(own_mean, own_count), own_mean, own_variance}))
            .unbind(1);
    // From means and variances, since sums of squares would lose the digits of a small variance.
    count = all[0].sum(0);
    const at::Tensor shares = all[0] / count.clamp_min(1);
    mean = (shares * all[1]).sum(0);
    variance = (shares * (all[2] + (all[1] - mean).square())).sum(0);
    inverse_deviation = (variance + epsilon).rsqrt();
  }

  World world;
  bool is_counted;
  // Each has a value for each channel.
  at::Tensor count;
  at::Tensor mean;
  at::Tensor variance;
  at::Tensor inverse_deviation;
};

// It keeps only its input for the backward pass, as BatchNorm does.
struct SyncedNormalisation : torch::autograd::Function<SyncedNormalisation> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& weight, const at::Tensor& bias,
                            const c10::intrusive_ptr<BatchStatistics>& statistics) {
    context->saved_data["statistics"] = c10::IValue::make_capsule(statistics);
    context->save_for_backward({input, weight});
    const at::Tensor centred = input - spread(statistics->mean, input);
    return centred.mul_(spread(weight * statistics->inverse_deviation, input))
        .add_(spread(bias, input))
        .to(input.scalar_type());
  }

  static std::vector<at::Tensor> backward(torch::autograd::AutogradContext* context,
                                          const std::vector<at::Tensor>& given) {
    if (at::GradMode::is_enabled()) throw Error("SyncBatchNorm gives no gradients of gradients");
    const auto& statistics =
        dynamic_cast<BatchStatistics&>(*context->saved_data["statistics"].toCapsule());
    const auto saved = context->get_saved_variables();
    const at::Tensor& input = saved[0];
    const at::Tensor normal =
        (input - spread(statistics.mean, input)).mul_(spread(statistics.inverse_deviation, input));
    const at::Tensor bias_gradient = by_channel(given[0]).sum(across_samples);
    const at::Tensor weight_gradient = by_channel(given[0] * normal).sum(across_samples);
    // Every counted sample has moved the statistics, and through them every rank's loss.
    const at::Tensor means =
        at::stack({bias_gradient, weight_gradient}) / statistics.count.clamp_min(1);
    statistics.world.all_reduce(means);
    if (!statistics.is_counted) means.zero_();
    normal.mul_(spread(-means[1], input)).sub_(spread(means[0], input)).add_(given[0]);
    normal.mul_(spread(saved[1] * statistics.inverse_deviation, input));
    return {normal.to(input.scalar_type()), weight_gradient, bias_gradient, {}};
  }
};

}  // namespace

SyncBatchNormImpl::SyncBatchNormImpl(const torch::nn::BatchNormOptions& settings, World world)
    : BatchNormImplBase(settings), world_(std::move(world)) {}

void SyncBatchNormImpl::_check_input_dim(const at::Tensor& input) {
  if (input.dim() >= 2 && input.size(1) == options.num_features()) return;
  throw Error("SyncBatchNorm takes inputs of shape [N, {}, ...] (got {})", options.num_features(),
              c10::str(input.sizes()));
}

void SyncBatchNormImpl::pretty_print(std::ostream& stream) const {
  stream << "inspan::SyncBatchNorm(" << options.num_features() << ")";
}

at::Tensor SyncBatchNormImpl::forward(const at::Tensor& input) {
  if (!communicates()) return BatchNormImplBase::forward(input);
  _check_input_dim(input);
  const Autocast off(input.device(), Precision::fp32);
  const auto statistics = c10::make_intrusive<BatchStatistics>(world_, input, options.eps());
  if (options.track_running_stats())
    update_running_statistics(statistics->mean, statistics->variance, statistics->count);
  return SyncedNormalisation::apply(
      input, options.affine() ? weight : at::ones_like(statistics->mean),
      options.affine() ? bias : at::zeros_like(statistics->mean), statistics);
}

void SyncBatchNormImpl::update_running_statistics(const at::Tensor& mean,
                                                  const at::Tensor& variance,
                                                  const at::Tensor& count) {
  num_batches_tracked += 1;
  // Without a momentum they are plain means over all steps. A step with under two values has none.
  const auto momentum = options.momentum();
  const at::Tensor rate =
      (momentum ? at::full_like(mean, *momentum) : 1 / num_batches_tracked.to(mean.scalar_type())) *
      (count > 1);
  running_mean += rate * (mean - running_mean);
  running_var += rate * ((variance * count / (count - 1).clamp_min(1)) - running_var);
}

}  // namespace inspan

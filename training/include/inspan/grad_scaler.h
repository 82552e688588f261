#pragma once

#include <cstdint>
#include <map>

#include "inspan/state.h"
#include "inspan/world.h"

namespace torch::optim {
class Optimizer;
}

namespace inspan {

struct GradScalerOptions {
  double initial_scale = 65536;
  double growth_factor = 2;
  double backoff_factor = 0.5;
  std::int64_t growth_interval = 2000;
  // When false, the scale is 1 and no step is skipped, so one training loop serves every precision.
  bool enabled = true;
};

// Keeps fp16 gradients from underflowing, as torch.amp.GradScaler does:
//   scaler.scale(loss).backward();  scaler.step(optimizer);  scaler.update();
class GradScaler {
 public:
  // With this constructor, every rank skips a step if any rank has a gradient that is not finite.
  // Unscaling is then a collective, so every rank must call unscale() or step().
  explicit GradScaler(const World& world, const GradScalerOptions& options = {});
  // This constructor checks only this rank's gradients. That is enough with DistributedDataParallel
  // alone, where every rank has the same gradients.
  explicit GradScaler(c10::Device device, const GradScalerOptions& options = {});

  at::Tensor scale(const at::Tensor& loss) const;
  // Call this only if you need the unscaled gradients before the step, for example to clip them.
  void unscale(torch::optim::Optimizer& optimizer);
  // Steps the optimizer unless a gradient is not finite, and returns whether it stepped. On a GPU
  // it blocks until the gradients have been computed.
  bool step(torch::optim::Optimizer& optimizer);
  // Like step(), but it does not report whether it stepped. With FusedAdamW or FusedSGD, it
  // therefore does not wait for the GPU.
  void step_without_waiting(torch::optim::Optimizer& optimizer);
  // Updates the scale. Call it once per iteration, after every optimizer has stepped.
  void update();
  double current_scale() const;

  State state() const;
  void load_state(const State& state);

 private:
  struct Check {
    at::Tensor overflowed;
    bool has_stepped = false;
  };

  // Unscales the gradients if unscale() has not, and returns whether any of them has overflowed.
  const at::Tensor& begin_step(torch::optim::Optimizer& optimizer);

  World world_;
  GradScalerOptions options_;
  at::Tensor scale_;
  at::Tensor good_steps_;
  std::map<const torch::optim::Optimizer*, Check> checks_;  // since the last update
};

}  // namespace inspan

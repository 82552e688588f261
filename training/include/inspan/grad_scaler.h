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
  // Without it, the scale is 1 and no step is skipped, so one loop serves every precision.
  bool enabled = true;
};

// Keeps fp16 gradients from underflowing, as torch.amp.GradScaler does:
//   scaler.scale(loss).backward();  scaler.step(optimizer);  scaler.update();
class GradScaler {
 public:
  // All ranks skip a step if any has a gradient that is not finite. Unscaling is a collective.
  explicit GradScaler(const World& world, const GradScalerOptions& options = {});
  // Enough under DistributedDataParallel alone, where all ranks have the same gradients.
  explicit GradScaler(c10::Device device, const GradScalerOptions& options = {});

  at::Tensor scale(const at::Tensor& loss) const;
  // Only needed to see true gradients before the step, as for clipping.
  void unscale(torch::optim::Optimizer& optimizer);
  // Whether it stepped. On a GPU it waits for the gradients.
  bool step(torch::optim::Optimizer& optimizer);
  // The same, but it does not tell whether it stepped. So with FusedAdamW or FusedSGD, it does not
  // wait for a GPU.
  void step_without_waiting(torch::optim::Optimizer& optimizer);
  // Once, after the steps of all optimizers.
  void update();
  double current_scale() const;

  State state() const;
  void load_state(const State& state);

 private:
  struct Check {
    at::Tensor overflowed;
    bool has_stepped = false;
  };

  // Unscales if need be, and returns whether a gradient has overflowed.
  const at::Tensor& begin_step(torch::optim::Optimizer& optimizer);

  World world_;
  GradScalerOptions options_;
  at::Tensor scale_;
  at::Tensor good_steps_;
  std::map<const torch::optim::Optimizer*, Check> checks_;  // since the last update
};

}  // namespace inspan

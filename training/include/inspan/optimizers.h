#pragma once

#include <torch/optim/adamw.h>
#include <torch/optim/sgd.h>

#include <vector>

// Fused optimizers. LibTorch's optimizers launch about nine kernels for each parameter; these
// launch one or two for a whole parameter group. They take the same options and keep the same state
// as LibTorch's, so FusedAdamW resumes from a checkpoint of torch::optim::AdamW, and the other way
// round. The same holds for FusedSGD and torch::optim::SGD.
//
// A parameter without a gradient is not updated, and a tied parameter is updated once. If any
// parameter is complex, sparse, or 16-bit on the CPU, the step falls back to LibTorch's own.
namespace inspan {

// An optimizer that can skip a step on the device, without the host reading the overflow flag.
// GradScaler uses this interface.
class SkipsOnDevice {
 public:
  virtual ~SkipsOnDevice() = default;
  // Takes a step unless `skip`, a float32 scalar, is 1. The host may wait to read `skip` in only
  // three cases: no step has been taken yet, the set of parameters with gradients has changed since
  // the last step, or the step falls back to LibTorch's own.
  virtual void step_unless(const at::Tensor& skip) = 0;
};

class FusedAdamW final : public torch::optim::AdamW, public SkipsOnDevice {
 public:
  using AdamW::AdamW;

  at::Tensor step(LossClosure closure = nullptr) override;
  // After this call, the step counts in state() include skipped steps. The next step() or save()
  // corrects them.
  void step_unless(const at::Tensor& skip) override;

  void save(torch::serialize::OutputArchive& archive) const override;
  void load(torch::serialize::InputArchive& archive) override;

 private:
  void run_kernels(const at::Tensor& skip);
  void correct_step_counts() const;

  // How many steps the device has skipped, and which parameters' counts still include them.
  mutable at::Tensor skipped_;
  std::vector<void*> stepped_;
};

class FusedSGD final : public torch::optim::SGD, public SkipsOnDevice {
 public:
  using SGD::SGD;

  at::Tensor step(LossClosure closure = nullptr) override;
  void step_unless(const at::Tensor& skip) override;

 private:
  void run_kernels(const at::Tensor& skip);
};

}  // namespace inspan

#pragma once

#include <torch/optim/adamw.h>
#include <torch/optim/sgd.h>

#include <vector>

// LibTorch's optimizers launch about nine kernels for each parameter. These launch one or two for
// a whole parameter group. They take the same options and keep the same state, so a checkpoint of
// torch::optim::AdamW resumes with FusedAdamW, and the other way round. The same holds for SGD.
//
// A parameter without a gradient is left alone, and a tied one is stepped once. If any parameter
// is complex, sparse, or a 16-bit one on the CPU, LibTorch's own step runs instead.
namespace inspan {

// An optimizer whose kernels can skip a step on the device. GradScaler uses it.
class SkipsOnDevice {
 public:
  virtual ~SkipsOnDevice() = default;
  // Steps unless `skip`, a float32 scalar, is 1. The host does not wait to read `skip`, except
  // until the first step has been taken and when other parameters have gradients than last time.
  virtual void step_unless(const at::Tensor& skip) = 0;
};

class FusedAdamW final : public torch::optim::AdamW, public SkipsOnDevice {
 public:
  using AdamW::AdamW;

  at::Tensor step(LossClosure closure = nullptr) override;
  // The step counts in state() include the skipped steps, until the next step() or save().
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

#pragma once

#include <torch/nn/modules/batchnorm.h>

#include "inspan/world.h"

namespace inspan {

// BatchNorm whose statistics are those of the global batch, for inputs of shape [N, C, ...]. Its
// parameters and buffers have the names of BatchNorm1d's, 2d's and 3d's, so weights can be
// exchanged with those.
//
// In training mode its forward and backward passes are collectives of `world`, which has to be the
// loader's. The ranks may have different numbers of samples, and a filler batch is left out.
class SyncBatchNormImpl : public torch::nn::BatchNormImplBase<2, SyncBatchNormImpl> {
 public:
  SyncBatchNormImpl(const torch::nn::BatchNormOptions& settings, World world);

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): LibTorch's is not virtual
  at::Tensor forward(const at::Tensor& input);
  void pretty_print(std::ostream& stream) const override;

  const World& world() const { return world_; }
  // Whether a forward pass would communicate now.
  bool communicates() const { return world_.size() > 1 && is_training(); }

 protected:
  void _check_input_dim(const at::Tensor& input) override;

 private:
  void update_running_statistics(const at::Tensor& mean, const at::Tensor& variance,
                                 const at::Tensor& count);

  World world_;
};

TORCH_MODULE(SyncBatchNorm);

}  // namespace inspan

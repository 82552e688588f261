#pragma once

#include <ATen/ops/stack.h>

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "inspan/sampler.h"

namespace inspan {

class Dataset {
 public:
  virtual ~Dataset() = default;
  virtual std::int64_t size() const = 0;
  // Returns the tensors of the Batch for the samples in `share`. Several threads call it at once.
  // It may leave out samples that it cannot read, even all of them; those samples then contribute
  // nothing to the loss or the metrics.
  virtual std::vector<at::Tensor> load(const Share& share) const = 0;

  // When the device is a GPU, the loader does not call load(). It calls load_compact(), copies the
  // tensors to the GPU, and calls expand() on the copies. Override both to copy less data, such as
  // bytes in place of floats. If `pinned` is true, allocate large tensors in pinned memory, which
  // saves a copy.
  virtual std::vector<at::Tensor> load_compact(const Share& share, bool /*pinned*/) const {
    return load(share);
  }
  virtual std::vector<at::Tensor> expand(std::vector<at::Tensor> compact) const { return compact; }
};

// A dataset of tensors that are in memory, such as inputs and targets, with one row per sample.
std::shared_ptr<Dataset> tensor_dataset(std::vector<at::Tensor> tensors);

// Adapts a LibTorch dataset. Its get(index) must return an Example, and must be safe to call from
// several threads at once.
template <typename TorchDataset>
std::shared_ptr<Dataset> torch_dataset(TorchDataset source) {
  class Adapter final : public Dataset {
   public:
    explicit Adapter(TorchDataset inner) : inner_(std::move(inner)) {}

    std::int64_t size() const override { return static_cast<std::int64_t>(inner_.size().value()); }

    std::vector<at::Tensor> load(const Share& share) const override {
      std::vector<at::Tensor> inputs;
      std::vector<at::Tensor> targets;
      for (const std::int64_t index : share.indices) {
        auto example = inner_.get(index);
        inputs.push_back(std::move(example.data));
        targets.push_back(std::move(example.target));
      }
      return {at::stack(inputs), at::stack(targets)};
    }

   private:
    mutable TorchDataset inner_;
  };
  return std::make_shared<Adapter>(std::move(source));
}

}  // namespace inspan

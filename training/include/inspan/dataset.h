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
  // The tensors of a Batch. Several threads call it at once. It may leave out samples that it
  // cannot read, even all of them, and they then count for nothing.
  virtual std::vector<at::Tensor> load(const Share& share) const = 0;

  // For a GPU, the loader calls these two in place of load(), and copies the tensors between them.
  // A dataset may override both to send less, such as bytes for floats. With `pinned`, large
  // tensors should be made in pinned memory, which saves a copy.
  virtual std::vector<at::Tensor> load_compact(const Share& share, bool /*pinned*/) const {
    return load(share);
  }
  virtual std::vector<at::Tensor> expand(std::vector<at::Tensor> compact) const { return compact; }
};

// The rows of tensors that are in memory, such as inputs and targets.
std::shared_ptr<Dataset> tensor_dataset(std::vector<at::Tensor> tensors);

// One of LibTorch's, whose get(index) gives an Example and can be called from several threads.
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

#include "inspan/dataset.h"

#include <ATen/Functions.h>

#include "base/error.h"

namespace inspan {
namespace {

class TensorDataset final : public Dataset {
 public:
  explicit TensorDataset(std::vector<at::Tensor> tensors) : tensors_(std::move(tensors)) {}

  std::int64_t size() const override { return tensors_.front().size(0); }

  std::vector<at::Tensor> load(const Share& share) const override {
    const at::Tensor indices = at::tensor(share.indices, at::kLong);
    std::vector<at::Tensor> rows;
    for (const auto& tensor : tensors_)
      rows.push_back(tensor.index_select(0, indices.to(tensor.device())));
    return rows;
  }

 private:
  std::vector<at::Tensor> tensors_;
};

}  // namespace

std::shared_ptr<Dataset> tensor_dataset(std::vector<at::Tensor> tensors) {
  if (tensors.empty()) throw Error("tensor_dataset needs at least one tensor");
  for (auto& tensor : tensors) {
    if (tensor.dim() == 0 || tensor.size(0) != tensors.front().size(0)) {
      throw Error(
          "tensor_dataset needs a row for each sample in each tensor (got shapes {} and {})",
          c10::str(tensors.front().sizes()), c10::str(tensor.sizes()));
    }
    tensor = tensor.detach();
  }
  return std::make_shared<TensorDataset>(std::move(tensors));
}

}  // namespace inspan

#pragma once

#include <ATen/core/Tensor.h>

#include <set>

namespace inspan {

// LibTorch lists a tied weight once for each use.
class SeenWeights {
 public:
  bool is_new(const at::Tensor& weight) {
    return seen_.insert(weight.unsafeGetTensorImpl()).second;
  }

 private:
  std::set<const void*> seen_;
};

}  // namespace inspan

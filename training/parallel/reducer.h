#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "inspan/data_parallel.h"

namespace inspan {

// c10d::Reducer over a world of two or more: it gathers gradients into buckets as the backward pass
// makes them, and averages each while the pass goes on.
class GradientReducer {
 public:
  // `after_last` runs inside the backward pass, once all gradients are on their way.
  GradientReducer(std::vector<at::Tensor> parameters, std::vector<std::string> names,
                  const World& world, const DataParallelOptions& options,
                  std::function<void()> after_last);

  void prepare_backward(const std::vector<at::Tensor>& outputs);
  void cancel_backward();
  void check_averaged() const;
  void average_now();

 private:
  class Core;

  [[noreturn]] void throw_unused(std::string_view complaint) const;

  std::vector<at::Tensor> parameters_;
  std::vector<std::string> names_;
  std::shared_ptr<Core> reducer_;
};

}  // namespace inspan

#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "inspan/autocast.h"
#include "inspan/world.h"

namespace inspan {

struct DataParallelOptions {
  // Needed if a step may leave a parameter out. It costs a walk of the graph, and a collective.
  bool find_unused_parameters = false;
  // After each step, all ranks take rank 0's buffers, such as BatchNorm's statistics.
  bool broadcast_buffers = true;
  // What gradients travel as.
  Precision compression = Precision::fp32;
  // Lay convolutions' weights, and so their outputs, out as NHWC. It is often faster, but a model
  // then needs reshape() where it has view().
  bool channels_last = false;
  std::int64_t bucket_bytes = 25 << 20;
};

// One rank's copy of a module, whose gradients are averaged with the other copies' during backward.
// This is DistributedDataParallel without the module's type. Copies of the handle share it.
class Replica {
 public:
  // A collective. It moves the module to the world's device, and gives it rank 0's weights.
  // All ranks may freeze or thaw parameters between steps, in the same way.
  Replica(const std::shared_ptr<torch::nn::Module>& module, const World& world,
          const DataParallelOptions& options = {});

  torch::nn::Module& module() const;
  const World& world() const;
  // Each once, even if it is tied.
  const std::vector<at::Tensor>& parameters() const;
  void train(bool on = true) const { module().train(on); }
  void eval() const { module().eval(); }
  void zero_grad() const { module().zero_grad(); }

  // While it lives, forward passes lead to gradients that only add up on this rank. The next
  // backward pass of a forward pass outside it averages the sum.
  class NoSync {
   public:
    explicit NoSync(bool& syncs) : syncs_(syncs), did_sync_(std::exchange(syncs, false)) {}
    NoSync(const NoSync&) = delete;
    NoSync& operator=(const NoSync&) = delete;
    ~NoSync() { syncs_ = did_sync_; }

   private:
    bool& syncs_;
    bool did_sync_;
  };
  [[nodiscard]] NoSync no_sync() const;

  // Has the next backward pass average the gradients. DistributedDataParallel::forward calls it; if
  // you call the module in another way, call it with the loss.
  void prepare_backward(const std::vector<at::Tensor>& outputs) const;
  // Names the parameters that the last backward pass left out. The next forward pass does too.
  void check_averaged() const;
  // A collective: averages the gradients as they are now, with no backward pass.
  void average_gradients() const;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

namespace detail {

// The module class in a ModuleHolder or a shared_ptr, or the class itself.
template <typename Module>
auto share_module(Module&& module) {
  if constexpr (std::is_base_of_v<torch::nn::Module, std::decay_t<Module>>) {
    return std::make_shared<std::decay_t<Module>>(std::forward<Module>(module));
  } else if constexpr (requires { module.ptr(); }) {
    return module.ptr();
  } else {
    return module;
  }
}

template <typename Output>
void find_tensors(const Output& output, std::vector<at::Tensor>& found) {
  if constexpr (std::is_convertible_v<Output, at::Tensor>) {
    if (output.defined()) found.push_back(output);
  } else if constexpr (requires { output.begin(); }) {
    for (const auto& part : output) find_tensors(part, found);
  } else if constexpr (requires { sizeof(std::tuple_size<Output>); }) {
    std::apply([&](const auto&... parts) { (find_tensors(parts, found), ...); }, output);
  } else if constexpr (requires {
                         output.has_value();
                         *output;
                       }) {
    if (output) find_tensors(*output, found);
  }
}

}  // namespace detail

// Wraps a ModuleHolder, a shared_ptr to a module, or a module that is moved in:
//   inspan::DistributedDataParallel model(Net(), world);
// A forward pass without gradients never communicates, so ranks may evaluate as they like.
template <typename Module>
class DistributedDataParallel : public Replica {
 public:
  template <typename Holder>
  DistributedDataParallel(Holder&& holder, const World& world,
                          const DataParallelOptions& options = {})
      : DistributedDataParallel(world, options,
                                detail::share_module(std::forward<Holder>(holder))) {}

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the same object, with its type
  Module& module() const { return *module_; }
  // So that model->forward(x), as LibTorch's code is written, averages too.
  const DistributedDataParallel* operator->() const { return this; }

  template <typename... Inputs>
  auto forward(Inputs&&... inputs) const {
    auto output = module_->forward(std::forward<Inputs>(inputs)...);
    std::vector<at::Tensor> tensors;
    detail::find_tensors(output, tensors);
    prepare_backward(tensors);
    return output;
  }

  template <typename... Inputs>
  auto operator()(Inputs&&... inputs) const {
    return forward(std::forward<Inputs>(inputs)...);
  }

 private:
  DistributedDataParallel(const World& world, const DataParallelOptions& options,
                          std::shared_ptr<Module> shared)
      : Replica(shared, world, options), module_(std::move(shared)) {}

  std::shared_ptr<Module> module_;
};

template <typename Holder>
DistributedDataParallel(Holder&&, const World&, const DataParallelOptions& = {})
    -> DistributedDataParallel<
        typename decltype(detail::share_module(std::declval<Holder>()))::element_type>;

}  // namespace inspan

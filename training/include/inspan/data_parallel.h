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
  // Set this if a step may leave a parameter unused. It costs a traversal of the autograd graph and
  // an extra collective.
  bool find_unused_parameters = false;
  // After each step, copy rank 0's buffers, such as BatchNorm's statistics, to every rank.
  bool broadcast_buffers = true;
  // The precision in which gradients are sent between ranks.
  Precision compression = Precision::fp32;
  // Store convolution weights, and therefore their outputs, in NHWC layout. This is often faster,
  // but the model must then use reshape() in place of view().
  bool channels_last = false;
  std::int64_t bucket_bytes = 25 << 20;
};

// One rank's copy of a module. The backward pass averages its gradients with those of the other
// ranks. This is DistributedDataParallel without the module's type. A Replica is a handle: copies
// of it refer to the same module.
class Replica {
 public:
  // Every rank must call this. It moves the module to the world's device and gives it rank 0's
  // weights. Parameters may be frozen or unfrozen between steps, if every rank does the same.
  Replica(const std::shared_ptr<torch::nn::Module>& module, const World& world,
          const DataParallelOptions& options = {});

  torch::nn::Module& module() const;
  const World& world() const;
  // The module's parameters. A tied parameter appears once.
  const std::vector<at::Tensor>& parameters() const;
  void train(bool on = true) const { module().train(on); }
  void eval() const { module().eval(); }
  void zero_grad() const { module().zero_grad(); }

  // The equivalent of DDP's no_sync(). Gradients from forward passes made while the object exists
  // only accumulate on this rank. The backward pass of the next forward pass made without it
  // averages the accumulated gradients across ranks.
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

  // Makes the next backward pass average the gradients. DistributedDataParallel::forward calls this
  // for you. If you run the module in any other way, call it yourself and pass the loss.
  void prepare_backward(const std::vector<at::Tensor>& outputs) const;
  // Throws an error that names the parameters which got no gradient in the last backward pass, if
  // there are any. The next forward pass makes the same check.
  void check_averaged() const;
  // Every rank must call this. It averages the current gradients, without a backward pass.
  void average_gradients() const;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

namespace detail {

// Returns a shared_ptr to the module, given a ModuleHolder, a shared_ptr or the module itself.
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
// A forward pass without gradients never communicates, so ranks may evaluate independently.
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
  // Makes model->forward(x), the usual spelling in LibTorch code, average gradients too.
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

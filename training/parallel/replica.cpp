#include <ATen/Functions.h>
#include <torch/nn/modules/embedding.h>

#include <map>
#include <optional>

#include "base/error.h"
#include "comm/bytes.h"
#include "inspan/data_parallel.h"
#include "inspan/state.h"
#include "parallel/reducer.h"
#include "parallel/tied_weights.h"

namespace inspan {
namespace {

void check_same_model(const torch::nn::Module& module, const World& world) {
  std::string own;
  for (const auto& [name, tensor] : state_of(module))
    own += c10::str(name, " ", tensor.scalar_type(), tensor.sizes(), "\n");
  for (const auto& item : module.named_parameters()) {
    if (item->defined() && !item->requires_grad()) own += item.key() + " frozen\n";
  }
  const std::string first = broadcast_bytes(world, own);
  fail_together(world, [&] {
    if (own == first) return;
    const auto same = static_cast<std::size_t>(std::ranges::mismatch(own, first).in1 - own.begin());
    const std::size_t start = own.substr(0, same).rfind('\n') + 1;
    const auto line_in = [&](const std::string& text) {
      return start == text.size() ? "nothing more"
                                  : text.substr(start, text.find('\n', start) - start);
    };
    throw Error("the ranks' models differ: rank {} has {} where rank 0 has {}", world.rank(),
                line_in(own), line_in(first));
  });
}

// With one collective for each dtype. A graph that has saved a buffer stays valid.
void broadcast_together(const std::vector<at::Tensor>& buffers, const World& world) {
  std::map<at::ScalarType, std::vector<at::Tensor>> groups;
  for (const auto& buffer : buffers) groups[buffer.scalar_type()].push_back(buffer.variable_data());
  for (const auto& [dtype, alike] : groups) {
    const at::Tensor flat = at::flatten_dense_tensors(alike);
    world.broadcast(flat);
    if (world.rank() != 0) at::_foreach_copy_(alike, at::unflatten_dense_tensors(flat, alike));
  }
}

}  // namespace

class Replica::Impl {
 public:
  // Null if there is nothing to average. It is made anew when parameters are frozen or thawed.
  GradientReducer* reducer() {
    if (world.size() == 1) return nullptr;
    if (!std::ranges::equal(parameters, is_trained, {}, &at::Tensor::requires_grad)) rebuild();
    return current ? &*current : nullptr;
  }

  void rebuild() {
    current.reset();
    is_trained.clear();
    std::vector<at::Tensor> trained;
    std::vector<std::string> trained_names;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      is_trained.push_back(parameters[i].requires_grad());
      if (!is_trained.back()) continue;
      trained.push_back(parameters[i]);
      trained_names.push_back(names[i]);
    }
    if (trained.empty()) return;
    auto buffers = options.broadcast_buffers ? module->buffers() : std::vector<at::Tensor>();
    std::erase_if(buffers, [](const at::Tensor& buffer) { return !buffer.defined(); });
    // After a step rather than before one, so that evaluating and saving need no collective.
    current.emplace(trained, trained_names, world, options,
                    [buffers, ranks = world] { broadcast_together(buffers, ranks); });
  }

  std::shared_ptr<torch::nn::Module> module;
  World world;
  DataParallelOptions options;
  std::vector<at::Tensor> parameters;
  std::vector<std::string> names;
  std::vector<bool> is_trained;
  std::optional<GradientReducer> current;
  bool syncs = true;
};

Replica::Replica(const std::shared_ptr<torch::nn::Module>& module, const World& world,
                 const DataParallelOptions& options)
    : impl_(std::make_shared<Impl>(module, world, options)) {
  if (!module) throw Error("the module is null");
  if (options.bucket_bytes < 1)
    throw Error("bucket_bytes must be at least 1 (got {})", options.bucket_bytes);
  module->to(world.device());
  SeenWeights seen;
  for (const auto& item : module->named_parameters()) {
    const at::Tensor& parameter = item.value();
    if (!parameter.defined() || !seen.is_new(parameter)) continue;
    if (options.channels_last && parameter.dim() == 4)
      parameter.set_data(parameter.detach().clone(at::MemoryFormat::ChannelsLast));
    impl_->parameters.push_back(parameter);
    impl_->names.push_back(item.key());
  }
  if (world.size() == 1) return;

  for (const auto& layer : module->named_modules("", /*include_self=*/false)) {
    const auto* embedding = layer.value()->as<torch::nn::Embedding>();
    if (embedding != nullptr && embedding->options.sparse())
      throw Error("sparse gradients cannot be averaged; make the embedding {} dense", layer.key());
  }
  check_same_model(*module, world);
  for (const auto& [name, tensor] : state_of(*module)) world.broadcast(tensor);
  impl_->rebuild();
}

torch::nn::Module& Replica::module() const {
  return *impl_->module;
}

const World& Replica::world() const {
  return impl_->world;
}

const std::vector<at::Tensor>& Replica::parameters() const {
  return impl_->parameters;
}

Replica::NoSync Replica::no_sync() const {
  // A forward pass that had no backward pass has left it waiting for one.
  if (impl_->current) impl_->current->cancel_backward();
  return NoSync(impl_->syncs);
}

void Replica::prepare_backward(const std::vector<at::Tensor>& outputs) const {
  if (!impl_->syncs || !at::GradMode::is_enabled()) return;
  GradientReducer* reducer = impl_->reducer();
  if (reducer == nullptr) return;
  if (outputs.empty() && impl_->options.find_unused_parameters) {
    throw Error(
        "find_unused_parameters sees no tensor in the model's output; call the module itself, and "
        "then prepare_backward({{loss}})");
  }
  reducer->prepare_backward(outputs);
}

void Replica::check_averaged() const {
  if (impl_->current) impl_->current->check_averaged();
}

void Replica::average_gradients() const {
  if (GradientReducer* reducer = impl_->reducer()) reducer->average_now();
}

}  // namespace inspan

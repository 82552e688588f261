#include <ATen/Functions.h>

#include <map>
#include <optional>
#include <set>

#include "base/error.h"
#include "comm/bytes.h"
#include "inspan/data_parallel.h"
#include "inspan/state.h"
#include "parallel/reducer.h"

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

class Replica::Workings {
 public:
  std::shared_ptr<torch::nn::Module> module;
  World world;
  bool finds_unused = false;
  std::vector<at::Tensor> parameters;
  std::optional<GradientReducer> reducer;
  bool syncs = true;
};

Replica::Replica(std::shared_ptr<torch::nn::Module> module, const World& world,
                 const DataParallelOptions& options)
    : workings_(std::make_shared<Workings>(module, world, options.find_unused_parameters)) {
  if (!module) throw Error("the module is null");
  if (options.bucket_bytes < 1)
    throw Error("bucket_bytes must be at least 1 (got {})", options.bucket_bytes);
  module->to(world.device());
  std::vector<at::Tensor> trained;
  std::vector<std::string> names;
  std::set<const void*> seen;  // LibTorch lists a tied weight once for each use
  for (const auto& item : module->named_parameters()) {
    const at::Tensor& parameter = item.value();
    if (!parameter.defined() || !seen.insert(parameter.unsafeGetTensorImpl()).second) continue;
    if (options.channels_last && parameter.dim() == 4)
      parameter.set_data(parameter.detach().clone(at::MemoryFormat::ChannelsLast));
    workings_->parameters.push_back(parameter);
    if (!parameter.requires_grad()) continue;
    trained.push_back(parameter);
    names.push_back(item.key());
  }
  if (world.size() == 1) return;

  check_same_model(*module, world);
  for (const auto& [name, tensor] : state_of(*module)) world.broadcast(tensor);
  if (trained.empty()) return;
  std::vector<at::Tensor> buffers =
      options.broadcast_buffers ? module->buffers() : decltype(buffers)();
  std::erase_if(buffers, [](const at::Tensor& buffer) { return !buffer.defined(); });
  // After a step rather than before one, so that evaluating and saving need no collective.
  workings_->reducer.emplace(trained, names, world, options,
                             [buffers, world] { broadcast_together(buffers, world); });
}

torch::nn::Module& Replica::module() const {
  return *workings_->module;
}

const World& Replica::world() const {
  return workings_->world;
}

const std::vector<at::Tensor>& Replica::parameters() const {
  return workings_->parameters;
}

Replica::NoSync Replica::no_sync() const {
  return NoSync(workings_->syncs);
}

void Replica::prepare_backward(const std::vector<at::Tensor>& outputs) const {
  if (!workings_->reducer || !workings_->syncs || !at::GradMode::is_enabled()) return;
  if (outputs.empty() && workings_->finds_unused) {
    throw Error(
        "find_unused_parameters sees no tensor in the model's output; call the module itself, and "
        "then prepare_backward({{loss}})");
  }
  workings_->reducer->prepare_backward(outputs);
}

void Replica::average_gradients() const {
  if (workings_->reducer) workings_->reducer->average_now();
}

}  // namespace inspan

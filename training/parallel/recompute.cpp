#include "inspan/recompute.h"

#include <ATen/Context.h>
#include <ATen/Functions.h>
#include <ATen/SequenceNumber.h>
#include <ATen/autocast_mode.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "inspan/autocast.h"

namespace inspan {
namespace {

using Tensors = std::vector<at::Tensor>;

// The states of some devices' random generators.
class RandomStates {
 public:
  explicit RandomStates(c10::Device device) {
    generators_.push_back(at::globalContext().defaultGenerator(c10::kCPU));
    if (!device.is_cpu()) generators_.push_back(at::globalContext().defaultGenerator(device));
    for (auto& generator : generators_) states_.push_back(read(generator));
  }

  // Ranks that are threads share the CPU's generator, so one that was not used is left alone.
  void forget_unused() {
    for (std::size_t i = generators_.size(); i-- > 0;) {
      if (!read(generators_[i]).equal(states_[i])) continue;
      generators_.erase(generators_.begin() + static_cast<std::ptrdiff_t>(i));
      states_.erase(states_.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }

  // Runs `work` from these states, and then puts the generators back.
  void replay(const std::function<void()>& work) const {
    RandomStates now = *this;
    for (std::size_t i = 0; i < states_.size(); ++i) now.states_[i] = read(generators_[i]);
    restore();
    work();
    now.restore();
  }

 private:
  void restore() const {
    for (std::size_t i = 0; i < states_.size(); ++i) {
      at::Generator generator = generators_[i];
      const std::scoped_lock lock(generator.mutex());
      generator.set_state(states_[i]);
    }
  }

  static at::Tensor read(at::Generator generator) {
    const std::scoped_lock lock(generator.mutex());
    return generator.get_state();
  }

  std::vector<at::Generator> generators_;
  Tensors states_;
};

Precision current_precision(c10::Device device) {
  if (!at::autocast::is_autocast_enabled(device.type())) return Precision::fp32;
  return at::autocast::get_autocast_dtype(device.type()) == at::kHalf ? Precision::fp16
                                                                      : Precision::bf16;
}

// Leaves of a graph of their own, with the same values.
Tensors as_leaves(at::TensorList tensors) {
  Tensors leaves;
  for (const auto& tensor : tensors)
    leaves.push_back(tensor.detach().requires_grad_(tensor.requires_grad()));
  return leaves;
}

// The parameters that `outputs` rest on. Nodes from before `first_node` belong to the caller's
// graph.
Tensors parameters_under(const Tensors& outputs, const Tensors& leaves, std::uint64_t first_node) {
  std::vector<torch::autograd::Node*> open;
  // An output may itself be a parameter, whose node lives only as long as something holds it.
  std::vector<torch::autograd::Edge> edges;
  for (const auto& output : outputs)
    open.push_back(edges.emplace_back(torch::autograd::impl::gradient_edge(output)).function.get());
  std::unordered_set<const torch::autograd::Node*> seen{nullptr};
  Tensors parameters;
  while (!open.empty()) {
    torch::autograd::Node* const node = open.back();
    open.pop_back();
    if (!seen.insert(node).second) continue;
    if (const auto* leaf = dynamic_cast<torch::autograd::AccumulateGrad*>(node)) {
      const auto is_it = [&](const at::Tensor& input) { return input.is_same(leaf->variable); };
      if (std::ranges::none_of(leaves, is_it)) parameters.push_back(leaf->variable);
    } else if (node->sequence_nr() < first_node) {
      throw Error(
          "recompute's function uses a result of {} from outside; pass that tensor as an input",
          node->name());
    }
    for (const auto& edge : node->next_edges()) open.push_back(edge.function.get());
  }
  return parameters;
}

// A cheap way to tell that two calls differ. It is taken only on CPUs, where comparing costs no
// wait.
at::Tensor checksum_of(const Tensors& outputs) {
  const at::Tensor& first = outputs.front();
  if (!first.is_cpu() || !first.is_floating_point()) return {};
  return first.detach().abs().sum(at::kFloat);
}

// All that the second call needs but for its inputs.
struct Replay : torch::CustomClassHolder {
  Replay(TensorFunction given, Tensors kept, c10::Device where)
      : function(std::move(given)),
        buffers(std::move(kept)),
        device(where),
        precision(current_precision(where)),
        random(where) {}

  Tensors run(const Tensors& leaves) const {
    const Autocast autocast(device, precision);
    return function(leaves);
  }

  Tensors run_again(const Tensors& leaves) const {
    Tensors before;
    for (const auto& buffer : buffers) before.push_back(buffer.clone());
    Tensors results;
    random.replay([&] {
      const at::AutoGradMode with_graph(true);
      results = run(leaves);
    });
    for (std::size_t i = 0; i < buffers.size(); ++i) buffers[i].variable_data().copy_(before[i]);
    return results;
  }

  TensorFunction function;
  Tensors buffers;
  c10::Device device;
  Precision precision;
  RandomStates random;
  Tensors parameters;
  at::Tensor checksum;
  Tensors first_outputs;  // on their way into the caller's graph
};

void check_repeats(const Replay& replay, const Tensors& outputs) {
  if (!replay.checksum.defined() ||
      checksum_of(outputs).allclose(replay.checksum, 1e-5, 0, /*equal_nan=*/true))
    return;
  throw Error(
      "recompute's function gave other values the second time, so its gradients would be wrong; it "
      "may capture "
      "by reference something that has changed, or draw random numbers on CPU ranks that are "
      "threads");
}

// Its inputs are the function's, and then the parameters. So the caller's graph has an edge to each
// parameter, and a parameter gets its gradient once, as the averaging over ranks requires.
struct Recomputation : torch::autograd::Function<Recomputation> {
  static Tensors forward(torch::autograd::AutogradContext* context, at::TensorList sources,
                         const c10::intrusive_ptr<Replay>& replay) {
    context->saved_data["replay"] = c10::IValue::make_capsule(replay);
    // Saving the parameters too has autograd check that nothing changes them meanwhile.
    context->save_for_backward(sources.vec());
    context->set_materialize_grads(false);
    Tensors outputs;
    Tensors constants;
    for (const auto& output : std::exchange(replay->first_outputs, {})) {
      // The caller may change an output in place, which must not reach what is saved.
      const auto is_same = [&](const at::Tensor& source) { return source.is_alias_of(output); };
      outputs.push_back(std::ranges::any_of(sources, is_same) ? output.clone()
                                                              : output.variable_data());
      if (!output.requires_grad()) constants.push_back(outputs.back());
    }
    context->mark_non_differentiable(constants);
    return outputs;
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& given) {
    if (at::GradMode::is_enabled()) throw Error("recompute gives no gradients of gradients");
    auto& replay = dynamic_cast<Replay&>(*context->saved_data["replay"].toCapsule());
    const Tensors saved = context->get_saved_variables();
    Tensors sources =
        as_leaves(at::TensorList(saved).slice(0, saved.size() - replay.parameters.size()));
    const Tensors outputs = replay.run_again(sources);
    check_repeats(replay, outputs);
    sources.insert(sources.end(), replay.parameters.begin(), replay.parameters.end());
    Tensors roots;
    Tensors seeds;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!given.at(i).defined() || !outputs[i].requires_grad()) continue;
      roots.push_back(outputs[i]);
      seeds.push_back(given[i]);
    }
    Tensors gradients(sources.size() + 1);  // the last is that of `replay`
    if (roots.empty()) return gradients;
    Tensors wanted = sources;
    std::erase_if(wanted, [](const at::Tensor& source) { return !source.requires_grad(); });
    const Tensors found = torch::autograd::grad(roots, wanted, seeds, /*retain_graph=*/false,
                                                /*create_graph=*/false, /*allow_unused=*/true);
    for (std::size_t i = 0, next = 0; i < sources.size(); ++i) {
      if (sources[i].requires_grad()) gradients[i] = found[next++];
    }
    return gradients;
  }
};

std::vector<std::int64_t> versions_of(const Tensors& tensors) {
  std::vector<std::int64_t> versions;
  for (const auto& tensor : tensors) versions.push_back(tensor._version());
  return versions;
}

}  // namespace

std::vector<at::Tensor> detail::recompute_function(TensorFunction function,
                                                   const std::vector<at::Tensor>& inputs,
                                                   std::vector<at::Tensor> buffers) {
  if (!at::GradMode::is_enabled()) return function(inputs);
  // An optional input, such as a mask, may be undefined. Autograd takes only the others.
  Tensors sources = inputs;
  std::erase_if(sources, [](const at::Tensor& input) { return !input.defined(); });
  if (sources.empty()) throw Error("recompute needs at least one input");
  std::vector<bool> is_defined;
  for (const auto& input : inputs) is_defined.push_back(input.defined());
  auto with_gaps = [function = std::move(function), is_defined](const Tensors& defined) {
    Tensors all;
    for (std::size_t next = 0; const bool is : is_defined)
      all.push_back(is ? defined[next++] : at::Tensor());
    return function(all);
  };
  std::erase_if(buffers, [](const at::Tensor& buffer) { return !buffer.defined(); });
  const auto on_device = std::ranges::find_if_not(sources, &at::Tensor::is_cpu);
  const auto replay =
      c10::make_intrusive<Replay>(std::move(with_gaps), std::move(buffers),
                                  on_device == sources.end() ? c10::kCPU : on_device->device());

  // The first call makes a graph, to show which parameters it uses, and that graph is then dropped.
  const Tensors leaves = as_leaves(sources);
  const auto versions = versions_of(sources);
  const std::uint64_t first_node = at::sequence_number::peek();
  replay->first_outputs = replay->run(leaves);
  const Tensors& outputs = replay->first_outputs;
  if (outputs.empty() || !std::ranges::all_of(outputs, &at::Tensor::defined))
    throw Error("recompute's function must return tensors that are defined");
  if (versions != versions_of(sources))
    throw Error("recompute's function changes an input in place, so it cannot be run again");
  replay->random.forget_unused();
  replay->checksum = checksum_of(outputs);
  replay->parameters = parameters_under(outputs, leaves, first_node);
  sources.insert(sources.end(), replay->parameters.begin(), replay->parameters.end());
  return Recomputation::apply(at::TensorList(sources), replay);
}

}  // namespace inspan

#include "inspan/state.h"

#include <ATen/Functions.h>
#include <torch/nn/module.h>

#include "base/error.h"
#include "state/entries.h"

namespace inspan {

at::Tensor entry_in(const State& state, const std::string& name) {
  const auto found = state.find(name);
  if (found == state.end()) throw Error("\"{}\" is missing", name);
  return found->second;
}

at::Tensor integer_entry(std::int64_t value) {
  return at::scalar_tensor(value, at::kLong);
}

std::int64_t integer_in(const State& state, const std::string& name) {
  return entry_in(state, name).item<std::int64_t>();
}

State state_of(const torch::nn::Module& module) {
  State state;
  for (const auto& tensors : {module.named_parameters(), module.named_buffers()}) {
    for (const auto& item : tensors) {
      if (item.value().defined()) state[item.key()] = item.value().detach();
    }
  }
  return state;
}

void load_state(torch::nn::Module& module, const State& state) {
  const State own = state_of(module);
  for (const auto& [name, tensor] : own) {
    if (const auto shape = entry_in(state, name).sizes().vec(); shape != tensor.sizes()) {
      throw Error("\"{}\" has shape {}, but the model's has {}", name,
                  c10::str(at::IntArrayRef(shape)), c10::str(tensor.sizes()));
    }
  }
  for (const auto& [name, tensor] : state) {
    if (!own.contains(name)) throw Error("the model has no \"{}\"", name);
  }
  for (const auto& [name, tensor] : own) tensor.copy_(state.at(name).detach());
}

}  // namespace inspan

#include "inspan/state.h"

#include <ATen/Functions.h>
#include <torch/nn/module.h>

#include "base/error.h"
#include "base/text.h"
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

LoadReport load_matching(torch::nn::Module& module, const State& state) {
  const State own = state_of(module);
  LoadReport report;
  for (const auto& [name, tensor] : state) {
    if (!own.contains(name)) report.unexpected.push_back(name);
  }
  for (const auto& [name, tensor] : own) {
    const auto found = state.find(name);
    if (found == state.end()) {
      report.missing.push_back(name);
    } else if (found->second.sizes() != tensor.sizes()) {
      report.mismatched.push_back(name);
    } else {
      tensor.copy_(found->second.detach());
    }
  }
  if (report.missing.size() + report.mismatched.size() == own.size())
    throw Error("no tensor has the name and shape of one of the model's; {}", report.summary());
  return report;
}

std::string LoadReport::summary() const {
  constexpr std::size_t most_named = 8;
  std::vector<std::string> parts;
  const auto add = [&](std::string_view kind, std::span<const std::string> names) {
    if (names.empty()) return;
    const std::size_t named = std::min(names.size(), most_named);
    parts.push_back(
        fmt::format("{}: {}{}", kind, join(names.first(named), ", "),
                    named < names.size() ? fmt::format(" and {} more", names.size() - named) : ""));
  };
  add("other shape", mismatched);
  add("not in the weights", missing);
  add("not in the model", unexpected);
  return parts.empty() ? "every tensor matches" : join(parts, "; ");
}

}  // namespace inspan

#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace torch::nn {
class Module;
}

namespace inspan {

// Tensors by name, as in Python's state_dict.
using State = std::map<std::string, at::Tensor>;

// The module's parameters and buffers. The tensors share memory with the module's.
State state_of(const torch::nn::Module& module);
// Copies `state` into the module. If the names and shapes are not exactly the module's, it throws
// and changes nothing.
void load_state(torch::nn::Module& module, const State& state);

// What load_matching() left out, by name.
struct LoadReport {
  std::vector<std::string> missing;     // the module has them, and the state does not
  std::vector<std::string> unexpected;  // the state has them, and the module does not
  std::vector<std::string> mismatched;  // both have them, with different shapes

  bool is_complete() const { return missing.empty() && unexpected.empty() && mismatched.empty(); }
  // For people, such as "other shape: fc.bias, fc.weight; not in the model: head.weight".
  std::string summary() const;
};

// Copies the tensors whose names and shapes are the module's, and leaves the rest of the module as
// it is. If none matches, it throws and changes nothing.
[[nodiscard]] LoadReport load_matching(torch::nn::Module& module, const State& state);

// Replaces the file atomically.
void save_safetensors(const State& state, const std::filesystem::path& file);
// Loads the tensors onto the CPU. It throws if the file is damaged.
State load_safetensors(const std::filesystem::path& file);

}  // namespace inspan

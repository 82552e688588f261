#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <string>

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

// Replaces the file atomically.
void save_safetensors(const State& state, const std::filesystem::path& file);
// Loads the tensors onto the CPU. It throws if the file is damaged.
State load_safetensors(const std::filesystem::path& file);

}  // namespace inspan

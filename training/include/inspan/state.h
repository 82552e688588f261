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

// Its parameters and buffers, not copied.
State state_of(const torch::nn::Module& module);
// Changes nothing unless the names and shapes are exactly the module's.
void load_state(torch::nn::Module& module, const State& state);

// Replaces the file atomically.
void save_safetensors(const State& state, const std::filesystem::path& file);
// On the CPU. A file that is damaged is refused.
State load_safetensors(const std::filesystem::path& file);

}  // namespace inspan

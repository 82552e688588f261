#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "inspan/state.h"

namespace inspan {

// From images to logits. Its last layer is named "fc".
class ImageModel : public torch::nn::Module {
 public:
  virtual at::Tensor forward(const at::Tensor& images) = 0;
};

inline constexpr std::string_view image_architectures = "cnn resnet18 resnet50";

// The ResNets' tensors have timm's names.
std::shared_ptr<ImageModel> make_image_model(std::string_view architecture, std::int64_t classes);

// The one that these weights could be for.
std::string architecture_of(const State& weights);

// Takes all of them but a last layer for another number of classes. Says whether it took that too.
bool load_pretrained(ImageModel& model, State weights);

}  // namespace inspan

#include "models/image_models.h"

#include <ATen/Functions.h>
#include <torch/nn/init.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>

#include "base/error.h"

namespace inspan {
namespace {

namespace nn = torch::nn;

// Gives a name to the layers in it.
std::shared_ptr<nn::Module> add_group(nn::Module& parent, const std::string& name) {
  return parent.register_module(name, std::make_shared<nn::Module>());
}

// A convolution with BatchNorm after it. Both belong to `parent`.
struct NormedConvolution {
  NormedConvolution(nn::Module& parent, const std::string& name, const std::string& norm_name,
                    const nn::Conv2dOptions& options)
      : convolution(parent.register_module(name, nn::Conv2d(options))),
        norm(parent.register_module(norm_name, nn::BatchNorm2d(options.out_channels()))) {}

  NormedConvolution(nn::Module& parent, std::size_t number, const nn::Conv2dOptions& options)
      : NormedConvolution(parent, fmt::format("conv{}", number), fmt::format("bn{}", number),
                          options) {}

  at::Tensor operator()(const at::Tensor& input) { return norm(convolution(input)); }

  nn::Conv2d convolution;
  nn::BatchNorm2d norm;
};

class Cnn final : public ImageModel {
 public:
  explicit Cnn(std::int64_t classes) {
    for (std::int64_t in = 3, out = 32; out <= 512; in = out, out *= 2)
      blocks_.emplace_back(*this, blocks_.size() + 1, nn::Conv2dOptions(in, out, 3).padding(2));
    fc_ = register_module("fc", nn::Linear(512, classes));
  }

  at::Tensor forward(const at::Tensor& images) override {
    at::Tensor x = images;
    // A leaky ReLU keeps the order of values, so pooling first gives the same for a quarter of the
    // work.
    for (auto& block : blocks_) x = at::leaky_relu(at::max_pool2d(block(x), 2));
    return fc_(x.mean({2, 3}));
  }

 private:
  std::vector<NormedConvolution> blocks_;
  nn::Linear fc_ = nullptr;
};

nn::Conv2dOptions square(std::int64_t in, std::int64_t out, std::int64_t kernel,
                         std::int64_t stride = 1) {
  return nn::Conv2dOptions(in, out, kernel).stride(stride).padding(kernel / 2).bias(false);
}

class ResidualBlock {
 public:
  ResidualBlock(nn::Module& home, const std::vector<nn::Conv2dOptions>& path, std::int64_t stride) {
    for (const auto& options : path) path_.emplace_back(home, path_.size() + 1, options);
    // A new block then passes its input on unchanged.
    nn::init::zeros_(path_.back().norm->weight);
    const std::int64_t in = path.front().in_channels();
    const std::int64_t out = path.back().out_channels();
    if (stride != 1 || in != out)
      shortcut_.emplace(*add_group(home, "downsample"), "0", "1", square(in, out, 1, stride));
  }

  at::Tensor operator()(const at::Tensor& input) {
    at::Tensor x = path_.front()(input);
    for (auto& step : std::span(path_).subspan(1)) x = step(x.relu_());
    return x.add_(shortcut_ ? (*shortcut_)(input) : input).relu_();
  }

 private:
  std::vector<NormedConvolution> path_;
  std::optional<NormedConvolution> shortcut_;
};

class ResNet final : public ImageModel {
 public:
  ResNet(const std::array<int, 4>& depths, bool has_bottlenecks, std::int64_t classes)
      : stem_(*this, 1, square(3, 64, 7, 2)) {
    std::int64_t in = 64;
    for (int stage = 0; stage < 4; ++stage) {
      const auto layer = add_group(*this, fmt::format("layer{}", stage + 1));
      const std::int64_t width = 64 << stage;
      for (int block = 0; block < depths[stage]; ++block) {
        const std::int64_t stride = stage > 0 && block == 0 ? 2 : 1;
        const auto path = has_bottlenecks
                              ? std::vector{square(in, width, 1), square(width, width, 3, stride),
                                            square(width, 4 * width, 1)}
                              : std::vector{square(in, width, 3, stride), square(width, width, 3)};
        blocks_.emplace_back(*add_group(*layer, std::to_string(block)), path, stride);
        in = path.back().out_channels();
      }
    }
    for (const auto& weight : parameters()) {
      if (weight.dim() == 4) nn::init::kaiming_normal_(weight, 0, torch::kFanOut, torch::kReLU);
    }
    fc_ = register_module("fc", nn::Linear(in, classes));
  }

  at::Tensor forward(const at::Tensor& images) override {
    // As in Cnn, pooling comes first.
    at::Tensor x = at::max_pool2d(stem_(images), 3, 2, 1).relu();
    for (auto& block : blocks_) x = block(x);
    return fc_(x.mean({2, 3}));
  }

 private:
  NormedConvolution stem_;
  std::vector<ResidualBlock> blocks_;
  nn::Linear fc_ = nullptr;
};

}  // namespace

std::shared_ptr<ImageModel> make_image_model(std::string_view architecture, std::int64_t classes) {
  if (architecture == "cnn") return std::make_shared<Cnn>(classes);
  if (architecture == "resnet18")
    return std::make_shared<ResNet>(std::array{2, 2, 2, 2}, false, classes);
  if (architecture == "resnet50")
    return std::make_shared<ResNet>(std::array{3, 4, 6, 3}, true, classes);
  throw Error("the model \"{}\" is none of {}", architecture, image_architectures);
}

std::string architecture_of(const State& weights) {
  if (weights.contains("layer1.0.conv3.weight")) return "resnet50";
  return weights.contains("conv5.weight") ? "cnn" : "resnet18";
}

bool load_pretrained(ImageModel& model, State weights) {
  const State own = state_of(model);
  const auto head = weights.find("fc.weight");
  const bool has_head =
      head != weights.end() && head->second.sizes() == own.at("fc.weight").sizes();
  for (const auto& [name, tensor] : own) {
    if (name.starts_with("fc.") && !has_head) weights[name] = tensor;
    // Older files lack it, and it changes nothing.
    if (name.ends_with("num_batches_tracked")) weights[name] = tensor;
  }
  load_state(model, weights);
  return has_head;
}

}  // namespace inspan

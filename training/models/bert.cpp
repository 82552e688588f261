#include "models/bert.h"

#include <ATen/Functions.h>
#include <ATen/TensorOperators.h>
#include <ATen/autocast_mode.h>

#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "inspan/autocast.h"

namespace inspan {
namespace {

State in_present_names(const State& weights, const std::string& prefix) {
  State renamed;
  for (const auto& [old, tensor] : weights) {
    std::string name = replace_all(old, "LayerNorm.gamma", "LayerNorm.weight");
    name = replace_all(name, "LayerNorm.beta", "LayerNorm.bias");
    const bool is_bare = is_one_of(split(name, '.').front(), "embeddings encoder transformer");
    renamed[is_bare ? prefix + name : name] = tensor;
  }
  return renamed;
}

// In the form that attention's kernels take: additive, of their dtype, and with aligned rows. Each
// layer would otherwise convert and pad it again.
at::Tensor attention_mask(const at::Tensor& is_token) {
  constexpr std::int64_t alignment = 16;
  const c10::DeviceType device = is_token.device().type();
  const auto dtype = at::autocast::is_autocast_enabled(device)
                         ? at::autocast::get_autocast_dtype(device)
                         : at::kFloat;
  const std::int64_t rows = is_token.size(0);
  const std::int64_t tokens = is_token.size(1);
  const std::int64_t room = (tokens + alignment - 1) / alignment * alignment;
  return at::full({rows, 1, 1, room}, -INFINITY, is_token.options().dtype(dtype))
      .narrow(3, 0, tokens)
      .masked_fill_(is_token.reshape({rows, 1, 1, tokens}), 0);
}

}  // namespace

AnswerModel::AnswerModel(BertConfig config, const State& weights)
    : config_(std::move(config)), prefix_(config_.is_distilled ? "distilbert." : "bert.") {
  State left = in_present_names(weights, prefix_);
  const auto embedding = [&](const char* kind, std::int64_t rows) {
    return adopt(left, fmt::format("{}embeddings.{}_embeddings.weight", prefix_, kind),
                 {rows, config_.width});
  };
  words_ = embedding("word", config_.vocabulary);
  positions_ = embedding("position", config_.positions);
  if (config_.token_types > 0) token_types_ = embedding("token_type", config_.token_types);
  embedding_norm_ = adopt_affine(left, prefix_ + "embeddings.LayerNorm", {config_.width});
  for (std::int64_t i = 0; i < config_.layers; ++i) adopt_layer(left, i);
  has_new_head_ = !left.contains("qa_outputs.weight");
  if (has_new_head_) {
    left["qa_outputs.weight"] = at::randn({2, config_.width}) * config_.initial_deviation;
    left["qa_outputs.bias"] = at::zeros({2});
  }
  head_ = adopt_affine(left, "qa_outputs", {2, config_.width});
  for (const auto& [name, tensor] : left) {
    if (name.starts_with(prefix_) && !contains(name, ".pooler.") && !name.ends_with("_ids"))
      unused_.push_back(name);
  }
}

at::Tensor AnswerModel::adopt(State& weights, const std::string& name, at::IntArrayRef shape) {
  const auto entry = weights.extract(name);
  if (!entry) throw Error("\"{}\" is missing", name);
  const at::Tensor& tensor = entry.mapped();
  if (tensor.sizes() != shape) {
    throw Error("\"{}\" has shape {}, and should have {}", name, c10::str(tensor.sizes()),
                c10::str(shape));
  }
  if (!tensor.is_floating_point() || tensor.element_size() < 2)
    throw Error("\"{}\" is quantised, which is not supported", name);
  if (!tensor.isfinite().all().item<bool>()) throw Error("\"{}\" has a NaN or an infinity", name);
  auto path = split(name, '.');
  const std::string own(path.back());
  path.pop_back();
  torch::nn::Module* holder = this;
  for (const auto step : path) {
    const auto children = holder->named_children();
    const auto* child = children.find(std::string(step));
    holder = child != nullptr
                 ? child->get()
                 : holder->register_module(std::string(step), std::make_shared<Module>()).get();
  }
  return holder->register_parameter(own, tensor.to(at::kFloat));
}

AnswerModel::Affine AnswerModel::adopt_affine(State& weights, const std::string& name,
                                              at::IntArrayRef shape) {
  return {adopt(weights, name + ".weight", shape), adopt(weights, name + ".bias", shape[0])};
}

void AnswerModel::adopt_layer(State& weights, std::int64_t index) {
  const auto part = [&](const char* in_bert, const char* in_distilbert, at::IntArrayRef shape) {
    return adopt_affine(
        weights,
        config_.is_distilled
            ? fmt::format("{}transformer.layer.{}.{}", prefix_, index, in_distilbert)
            : fmt::format("{}encoder.layer.{}.{}", prefix_, index, in_bert),
        shape);
  };
  const std::int64_t width = config_.width;
  layers_.push_back({.query = part("attention.self.query", "attention.q_lin", {width, width}),
                     .key = part("attention.self.key", "attention.k_lin", {width, width}),
                     .value = part("attention.self.value", "attention.v_lin", {width, width}),
                     .mix = part("attention.output.dense", "attention.out_lin", {width, width}),
                     .attention_norm = part("attention.output.LayerNorm", "sa_layer_norm", {width}),
                     .up = part("intermediate.dense", "ffn.lin1", {config_.inner_width, width}),
                     .down = part("output.dense", "ffn.lin2", {width, config_.inner_width}),
                     .norm = part("output.LayerNorm", "output_layer_norm", {width})});
}

at::Tensor AnswerModel::normalize(const at::Tensor& x, const Affine& norm) const {
  return at::layer_norm(x, {config_.width}, norm.weight, norm.bias, config_.norm_epsilon);
}

at::Tensor AnswerModel::attend(const at::Tensor& x, const at::Tensor& mask,
                               const Layer& layer) const {
  // One product in place of three, since a GPU mostly waits for the calls of short batches.
  const auto by_head =
      at::linear(x, at::cat({layer.query.weight, layer.key.weight, layer.value.weight}),
                 at::cat({layer.query.bias, layer.key.bias, layer.value.bias}))
          .unflatten(2, {3, config_.heads, -1})
          .permute({2, 0, 3, 1, 4})
          .unbind(0);
  const at::Tensor attended = at::scaled_dot_product_attention(
      by_head[0], by_head[1], by_head[2], mask, is_training() ? config_.attention_dropout : 0);
  const at::Tensor mixed =
      at::linear(attended.transpose(1, 2).flatten(2), layer.mix.weight, layer.mix.bias);
  return at::dropout(mixed, config_.is_distilled ? 0 : config_.dropout, is_training());
}

at::Tensor AnswerModel::feed_forward(const at::Tensor& x, const Layer& layer) const {
  const at::Tensor up = at::linear(x, layer.up.weight, layer.up.bias);
  const at::Tensor active = config_.activation == "relu"
                                ? at::relu(up)
                                : at::gelu(up, config_.activation == "gelu" ? "none" : "tanh");
  return at::dropout(at::linear(active, layer.down.weight, layer.down.bias), config_.dropout,
                     is_training());
}

at::Tensor AnswerModel::forward(const at::Tensor& ids, const at::Tensor& is_context,
                                const at::Tensor& is_token) const {
  at::Tensor x = at::embedding(words_, ids, config_.padding_id);
  if (token_types_.defined())
    x = x +
        at::embedding(token_types_, is_context.to(at::kLong).clamp_max(config_.token_types - 1));
  x = normalize(x + positions_.narrow(0, 0, ids.size(1)), embedding_norm_);
  x = at::dropout(x, config_.dropout, is_training());
  const at::Tensor mask = attention_mask(is_token);
  for (const Layer& layer : layers_) {
    x = normalize(x + attend(x, mask, layer), layer.attention_norm);
    x = normalize(x + feed_forward(x, layer), layer.norm);
  }
  // In 16 bits, many spans would tie.
  const Autocast off(ids.device(), Precision::fp32);
  x = at::dropout(x.to(at::kFloat), config_.head_dropout, is_training());
  return at::linear(x, head_.weight, head_.bias).permute({2, 0, 1}).contiguous();
}

at::Tensor answer_loss(const at::Tensor& logits, const at::Tensor& places) {
  return at::cross_entropy_loss(logits.flatten(0, 1), places.t().flatten());
}

}  // namespace inspan
